// NCCL's profiler callbacks. They run inline on its threads, so none locks, allocates or throws, except `init`.
#include <cstdio>
#include <cstring>
#include <mutex>

#include <unistd.h>

#include "faultline/core/telemetry/inferred_manifest.hpp"
#include "faultline/real/plugin/faultline_plugin.h"
#include "faultline/real/plugin/process.hpp"
#include "faultline/real/wire/loop.hpp"

namespace faultline::plugin {
namespace {

constexpr int kSuccess = 0;
constexpr int kInternalError = 3;

constinit std::atomic<pid_t> own_pid = 0;
constinit std::atomic<void (*)(void*, const char*, int, std::size_t)> send_hook = nullptr;
constinit std::atomic<void*> send_hook_user = nullptr;

DataType type_from_name(std::string_view datatype) {
  const bool is_float = datatype.find("Float") != std::string_view::npos;
  if (datatype.ends_with("64")) return is_float ? DataType::kFloat64 : DataType::kInt64;
  if (datatype.ends_with("32")) return is_float ? DataType::kFloat32 : DataType::kInt32;
  if (datatype.ends_with("16")) return is_float ? DataType::kFloat16 : DataType::kBfloat16;
  return DataType::kUint8;
}

Call collective_call(const abi::EventDetails& details, int members) {
  const auto& event = details.collective;
  const std::string_view function = event.function != nullptr ? event.function : "";
  const DataType type = type_from_name(event.datatype != nullptr ? event.datatype : "");
  const std::uint64_t bytes = event.count * width_of(type);
  if (function == "AllGather") return {{Op::kAllGather, type, {bytes * members}}};
  if (function == "ReduceScatter") return {{Op::kReduceScatter, type, {bytes * members}}};
  if (function == "Reduce") return {{Op::kReduceScatter, type, {bytes}}};
  return {{function == "Broadcast" ? Op::kBroadcast : Op::kAllReduce, type, {bytes}}};
}

Call point_to_point_call(const abi::EventDetails& details) {
  const auto& event = details.point_to_point;
  const bool is_send = event.function != nullptr && std::strcmp(event.function, "Send") == 0;
  return {NcclProbe::kSendOrReceive, is_send ? event.peer : kNoRank, is_send ? kNoRank : event.peer};
}

template <class Track>
Track* as(void* handle, abi::EventType type) {
  auto* base = static_cast<Handle*>(handle);
  return base != nullptr && base->type == type ? static_cast<Track*>(base) : nullptr;
}

LaneTrack* lane_of(void* proxy_op) {
  const auto* receive = as<ReceiveTrack>(proxy_op, ReceiveTrack::kType);
  return receive != nullptr ? receive->lane : as<LaneTrack>(proxy_op, abi::kProxyOp);
}

Handle* start(CommunicatorTrack* communicator, std::uint64_t type, void* parent,
              const abi::EventDetails& details) {
  if ((type == abi::kCollective || type == abi::kPointToPoint) && communicator->program_label == nullptr)
    communicator->program_label = tracks().label_in_use.load();
  if (type == abi::kCollective) {
    // With CollNet, or NVLS over several nodes, NCCL gives no number of channels.
    return communicator->begin_op(collective_call(details, communicator->size), details.collective.channels);
  }
  if (type == abi::kPointToPoint) {
    // An all-to-all sends to and receives from itself, and NCCL never tells when those two start or end.
    if (details.point_to_point.peer == communicator->member) return nullptr;
    // Its channels are counted as they start, as NCCL's own number includes any that get no bytes.
    return communicator->begin_op(point_to_point_call(details), 0);
  }
  if (type == abi::kProxyOp) {
    // With PXN this thread moves another process's data, and both the context and the parent are that process's.
    const auto& op = details.proxy_op;
    if (op.pid != own_pid || op.peer < 0) return nullptr;
    LaneTrack* lane = communicator->lane(op.channel, op.peer, op.is_send != 0);
    auto* served = lane != nullptr && op.is_send == 0 ? as<OpTrack>(parent, abi::kCollective) : nullptr;
    Handle* receive = served != nullptr ? communicator->begin_receive(*served, *lane) : nullptr;
    return receive != nullptr ? receive : lane;
  }
  if (auto* lane = type == abi::kProxyStep ? lane_of(parent) : nullptr) {
    StepTrack& step = lane->steps[lane->steps_begun.fetch_add(1, std::memory_order_relaxed) % LaneTrack::kSteps];
    step.lane = lane;
    step.state = 0;
    return &step;
  }
  if (auto* op = type == abi::kKernelChannel ? as<OpTrack>(parent, abi::kCollective) : nullptr) {
    if (op->counts_channels.load(std::memory_order_relaxed)) ++op->parts_left;
    if (op->entered_at.load(std::memory_order_relaxed) != 0) return &op->kernel;
    const std::int64_t now = machine_time().count();
    op->entered_at.store(now, std::memory_order_release);
    if (const auto on_gpu = static_cast<std::int64_t>(details.kernel.started_at);
        on_gpu > 0 && communicator->gpu_clock.starts_before_enqueue(on_gpu, op->enqueued_at, now))
      communicator->has_drifted = true;
    return &op->kernel;
  }
  return nullptr;
}

void add(Count& count, std::uint64_t more) { count.fetch_add(more, std::memory_order_relaxed); }

std::uint64_t lap(StepTrack& step) {
  const Duration before = step.since;
  step.since = machine_time();
  return (step.since - before).count();
}

int init(void** context, int* mask, const char* name, std::uint64_t hash, int size, int member) {
  try {
    own_pid = getpid();
    // NCCL 2.29.2 and later give no events for a broadcast without this, and 2.31 then mistimes all later ops.
    // NCCL reads it at the first broadcast.
    setenv("NCCL_ALLGATHERV_ENABLE", "0", 0);
    start_reporter(identity_from_launcher(member, size)).watch_gpu();
    const std::uint64_t index = tracks().communicators_begun++;
    *context = index < Tracks::kMostCommunicators
                   ? tracks().communicators[index] = new CommunicatorTrack(
                         hash, label_of_nccl_communicator(name != nullptr ? name : "", index), size, member)
                   : nullptr;
    *mask = abi::kCollective | abi::kPointToPoint | abi::kProxyOp | abi::kProxyStep | abi::kKernelChannel;
    return kSuccess;
  } catch (const std::exception& error) {
    static std::once_flag warned;
    std::call_once(warned, [&] {
      std::fprintf(stderr, "faultline: warning: the probe is off, and the job goes on: %s\n", error.what());
    });
    *context = nullptr;
    return kInternalError;
  }
}

/// Only NCCL 2.27 asks for this version.
int init_v4(void** context, int* mask, const char* name, std::uint64_t hash, int /*nodes*/, int size, int member,
            void* /*logger*/) {
  static std::once_flag warned;
  std::call_once(warned, [] {
    std::fputs(
        "faultline: warning: NCCL 2.27 can fail a large all-to-all while a profiler watches; use 2.28.3 or "
        "later\n",
        stderr);
  });
  return init(context, mask, name, hash, size, member);
}

int init_v5(void** context, std::uint64_t hash, int* mask, const char* name, int /*nodes*/, int size, int member,
            void* /*logger*/) {
  return init(context, mask, name, hash, size, member);
}

template <class Descriptor>
int start_event(void* context, void** handle, Descriptor* event) {
  *handle = context == nullptr
                ? nullptr
                : start(static_cast<CommunicatorTrack*>(context), event->type, event->parent, event->details);
  return kSuccess;
}

int record_state(void* handle, int state, abi::StateArguments* arguments) {
  auto* step = as<StepTrack>(handle, abi::kProxyStep);
  // NCCL repeats a state on each retry.
  if (step == nullptr || step->state == state) return kSuccess;
  LaneTrack& lane = *step->lane;
  step->state = state;
  if (state == abi::kSendGpuWait) {
    lap(*step);
  } else if (state == abi::kSendPeerWait) {
    add(lane.gpu_wait, lap(*step));
    add(lane.posted, 1);
  } else if (state == abi::kSendWait) {
    add(lane.peer_wait, lap(*step));
    add(lane.started, 1);
    step->bytes = arguments != nullptr ? arguments->transferred : 0;
    if (const auto hook = send_hook.load())
      hook(send_hook_user, lane.owner->label.c_str(), lane.peer(), step->bytes);
  } else if (state == abi::kReceiveWait) {
    add(lane.posted, 1);
  } else if (state == abi::kReceiveFlushWait) {
    add(lane.done, 1);
  }
  return kSuccess;
}

void end_part(OpTrack& op) {
  if (--op.parts_left == 0 && op.entered_at != 0)
    op.exited_at.store(machine_time().count(), std::memory_order_release);
}

/// Stopping a collective's own event only means that it is enqueued: its parts give its end.
int stop_event(void* handle) {
  if (auto* kernel = as<KernelHandle>(handle, abi::kKernelChannel)) end_part(*kernel->op);
  if (auto* receive = as<ReceiveTrack>(handle, ReceiveTrack::kType)) end_part(*receive->op.exchange(nullptr));
  if (auto* step = as<StepTrack>(handle, abi::kProxyStep); step != nullptr && step->state == abi::kSendWait) {
    add(step->lane->wire, lap(*step));
    add(step->lane->bytes, step->bytes);
    add(step->lane->done, 1);
  }
  return kSuccess;
}

int finalize(void* context) {
  if (context != nullptr) static_cast<CommunicatorTrack*>(context)->is_finalized = true;
  return kSuccess;
}

}  // namespace
}  // namespace faultline::plugin

namespace plugin = faultline::plugin;

extern "C" {

extern const plugin::abi::ProfilerV4 ncclProfiler_v4{"faultline",        plugin::init_v4,      plugin::start_event,
                                                     plugin::stop_event, plugin::record_state, plugin::finalize};
extern const plugin::abi::ProfilerV5 ncclProfiler_v5{"faultline",        plugin::init_v5,      plugin::start_event,
                                                     plugin::stop_event, plugin::record_state, plugin::finalize};

void faultline_set_send_hook(void (*hook)(void* user, const char* label, int peer, size_t bytes), void* user) {
  if (hook != nullptr) plugin::send_hook_user = user;
  plugin::send_hook = hook;
}
}
