// Stands in for the probe in a job on a GPU. It writes each call to $FAULTLINE_TAPE<rank>.tape and passes it on,
// so that tape_player can repeat the job on any machine. What it does not define, dlsym finds in the probe itself.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

#include <dlfcn.h>

#include "faultline/real/plugin/faultline_plugin.h"
#include "faultline/real/plugin/faultline_program.h"
#include "faultline/real/plugin/nccl_abi.hpp"
#include "real/tape.hpp"

namespace faultline::tape {
namespace {

namespace abi = plugin::abi;

template <class Symbol>
Symbol* in_probe(const char* name) {
  return reinterpret_cast<Symbol*>(dlsym(dlopen("libnccl-profiler-faultline.so", RTLD_NOW | RTLD_NOLOAD), name));
}

const abi::ProfilerV5& probe() {
  static const auto* const kProfiler = in_probe<const abi::ProfilerV5>("ncclProfiler_v5");
  return *kProfiler;
}

std::FILE* open_tape() {
  std::FILE* file =
      std::fopen(fmt::format("{}{}.tape", std::getenv("FAULTLINE_TAPE"), std::getenv("RANK")).c_str(), "w");
  // A rank may be killed at any time.
  std::thread([file] {
    for (; std::fflush(file) == 0;) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }).detach();
  return file;
}

void write(Entry entry) {
  static std::FILE* const kFile = open_tape();
  entry.microseconds = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  std::fputs(entry.line().c_str(), kFile);
}

std::string word(const char* text) { return text != nullptr && *text != '\0' ? text : "-"; }

/// NCCL gets one for each event, also where the probe wants none, so a tape does not depend on the probe.
struct Handle {
  static inline std::atomic<std::int64_t> count = 0;

  std::int64_t id = ++count;
  void* inner = nullptr;
  int state = -1;
};

int init(void** context, std::uint64_t hash, int* mask, const char* name, int nodes, int size, int member,
         void* logger) {
  auto* handle = new Handle;
  *context = handle;
  write({"init", handle->id, 0, 0, {static_cast<std::int64_t>(hash), nodes, size, member}, {word(name), "-"}});
  return probe().init(&handle->inner, hash, mask, name, nodes, size, member, logger);
}

void describe(const abi::DescriptorV5& event, Entry& entry) {
  const auto type = static_cast<std::int64_t>(event.type);
  entry.numbers = {type};
  if (const auto& call = event.details.collective; type == abi::kCollective) {
    entry.numbers = {type, static_cast<std::int64_t>(call.count), call.channels};
    entry.words = {word(call.function), word(call.datatype)};
  } else if (const auto& send = event.details.point_to_point; type == abi::kPointToPoint) {
    entry.numbers = {type, static_cast<std::int64_t>(send.count), send.peer};
    entry.words = {word(send.function), word(send.datatype)};
  } else if (const auto& op = event.details.proxy_op; type == abi::kProxyOp) {
    entry.numbers = {type, op.channel, op.peer, op.steps, op.chunk_size, op.is_send};
  } else if (const auto& kernel = event.details.kernel; type == abi::kKernelChannel) {
    entry.numbers = {type, kernel.channel, static_cast<std::int64_t>(kernel.started_at)};
  }
}

int start_event(void* context, void** out, abi::DescriptorV5* event) {
  const auto* communicator = static_cast<Handle*>(context);
  const auto* parent = static_cast<Handle*>(event->parent);
  auto* handle = new Handle;
  *out = handle;
  Entry entry{"start", handle->id, communicator->id, parent != nullptr ? parent->id : 0};
  describe(*event, entry);
  write(entry);
  abi::DescriptorV5 copy = *event;
  copy.parent = parent != nullptr ? parent->inner : nullptr;
  return probe().start_event(communicator->inner, &handle->inner, &copy);
}

int stop_event(void* event) {
  const auto* handle = static_cast<Handle*>(event);
  write({"stop", handle->id});
  return probe().stop_event(handle->inner);
}

int record_state(void* event, int state, abi::StateArguments* arguments) {
  auto* handle = static_cast<Handle*>(event);
  const auto value = static_cast<std::int64_t>(arguments != nullptr ? arguments->transferred : 0);
  if (std::exchange(handle->state, state) != state) write({"state", handle->id, 0, 0, {state, value}});
  return probe().record_state(handle->inner, state, arguments);
}

int finalize(void* context) {
  const auto* handle = static_cast<Handle*>(context);
  write({"finalize", handle->id});
  return probe().finalize(handle->inner);
}

}  // namespace
}  // namespace faultline::tape

namespace tape = faultline::tape;

#define PASS_ON(function, ...)                                             \
  static auto* const kOwn = tape::in_probe<decltype(function)>(#function); \
  return kOwn(__VA_ARGS__)

extern "C" {

extern const tape::abi::ProfilerV5 ncclProfiler_v5{"tape",           tape::init,         tape::start_event,
                                                   tape::stop_event, tape::record_state, tape::finalize};

const char* faultline_program_join(int rank, int world_size, int runs_on_cpus, int store_port, int is_rebuilt) {
  tape::write({"join", 0, 0, 0, {rank, world_size}});
  PASS_ON(faultline_program_join, rank, world_size, runs_on_cpus, store_port, is_rebuilt);
}

int faultline_program_issue_on_nccl(const faultline_program_call* call, const char* label) {
  tape::write({"issue",
               0,
               0,
               0,
               {static_cast<std::int64_t>(call->bytes), call->op, call->type, call->send_to, call->receive_from,
                call->is_in_background},
               {tape::word(label), "-"}});
  PASS_ON(faultline_program_issue_on_nccl, call, label);
}

void faultline_program_end_step(int is_inferred) {
  tape::write({"step", 0, 0, 0, {is_inferred}});
  PASS_ON(faultline_program_end_step, is_inferred);
}

int faultline_mark_phase(const char* phase) {
  tape::write({"phase", 0, 0, 0, {}, {tape::word(phase), "-"}});
  PASS_ON(faultline_mark_phase, phase);
}

void faultline_program_exit(int status) {
  tape::write({"exit", 0, 0, 0, {status}});
  PASS_ON(faultline_program_exit, status);
}
}
