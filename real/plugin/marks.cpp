// The C interface through which a job, or the Python part of the probe, tells what its program does.
#include <cstdio>

#include "faultline/real/plugin/faultline_plugin.h"
#include "faultline/real/plugin/faultline_program.h"
#include "faultline/real/plugin/process.hpp"
#include "faultline/real/wire/loop.hpp"

namespace faultline::plugin {
namespace {

constexpr int kRefused = -1;

/// No exception may reach the job.
template <class Action>
int with_reporter(const Action& action) noexcept try {
  Reporter* reporter = running_reporter();
  return reporter != nullptr ? action(*reporter) : kRefused;
} catch (const std::exception&) {
  return kRefused;
}

template <class Change>
int change_program(const Change& change) noexcept {
  return with_reporter([&](Reporter& reporter) { return reporter.summarizer().change_program(change); });
}

Call call_of(const faultline_program_call& call) {
  Signature signature{static_cast<Op>(call.op), static_cast<DataType>(call.type), {call.bytes}};
  if (signature.op == Op::kBarrier) signature = kBarrier;
  // Sends and receives are matched by their peers alone.
  if (signature.op == Op::kSendRecv) signature.type = DataType::kUint8;
  return {signature, call.send_to, call.receive_from};
}

}  // namespace
}  // namespace faultline::plugin

using faultline::Duration;
using faultline::machine_time;
using faultline::Phase;
using faultline::plugin::call_of;
using faultline::plugin::change_program;
using faultline::plugin::kRefused;
using faultline::plugin::ProgramCalls;
using faultline::plugin::Reporter;
using faultline::plugin::tracks;
using faultline::plugin::with_reporter;

extern "C" {

int faultline_mark_phase(const char* phase) {
  constexpr auto kNames = names_of(Phase{});
  const auto* found = std::ranges::find(kNames, std::string_view(phase != nullptr ? phase : ""));
  const auto marked = static_cast<Phase>(found - kNames.begin());
  if (marked > Phase::kFinished) return kRefused;
  tracks().phase_began_at = machine_time().count();
  tracks().phase = marked;
  return 0;
}

void faultline_mark_step() {
  tracks().step_ended_at = machine_time().count();
  ++tracks().steps;
}

const char* faultline_program_join(int rank, int world_size, int runs_on_cpus, int store_port,
                                   int is_rebuilt) try {
  Reporter& reporter = faultline::plugin::start_reporter(
      {rank, world_size, faultline::plugin::local_rank(), runs_on_cpus != 0, store_port, is_rebuilt != 0});
  if (is_rebuilt != 0 && runs_on_cpus == 0) reporter.watch_gpu();
  return nullptr;
} catch (const std::exception& error) {
  static std::array<char, 256> why;
  std::snprintf(why.data(), why.size(), "%s", error.what());
  return why.data();
}

void faultline_program_leave() { faultline::plugin::stop_reporter(); }

int faultline_program_add_group(const char* label, uint64_t hash, const int* ranks, int size, int member) {
  return change_program([&](ProgramCalls& program, Phase, Duration) {
    using faultline::real::Membership;
    return program.add_group({hash, size, member, false, label, Membership::pack(std::span(ranks, size))});
  });
}

int faultline_program_issue(const faultline_program_call* call) {
  return change_program([&](ProgramCalls& program, Phase phase, Duration now) {
    return program.issue(call->number, call->group, call_of(*call), call->is_in_background != 0, phase, now) ? 1
                                                                                                             : 0;
  });
}

int faultline_program_issue_on_nccl(const faultline_program_call* call, const char* label) {
  tracks().label_in_use = label;
  return change_program([&](ProgramCalls& program, Phase phase, Duration) {
    return program.issue_on_nccl(label, call_of(*call), call->is_in_background != 0, phase) ? 1 : 0;
  });
}

void faultline_program_begin_wait(int call) {
  change_program([&](ProgramCalls& program, Phase, Duration) {
    program.begin_waiting(call);
    return 0;
  });
}

void faultline_program_complete(int call, int ends_wait) {
  change_program([&](ProgramCalls& program, Phase, Duration now) {
    program.complete(call, now);
    if (ends_wait != 0) program.end_waiting();
    return 0;
  });
}

void faultline_program_begin_stream_wait(void* stream) {
  with_reporter([&](Reporter& reporter) {
    reporter.stream_waits().begin(stream);
    return 0;
  });
}

void faultline_program_end_stream_wait() {
  with_reporter([&](Reporter& reporter) {
    reporter.stream_waits().end();
    return 0;
  });
}

void faultline_program_end_step(int is_inferred) {
  with_reporter([&](Reporter& reporter) {
    reporter.summarizer().end_step(is_inferred != 0);
    return 0;
  });
}

void faultline_program_offer_stack(int kind, const char* frames) {
  with_reporter([&](Reporter& reporter) {
    reporter.offer_stack(static_cast<faultline::real::StackKind>(kind), frames);
    return 0;
  });
}

void faultline_program_note_spoiled(uint64_t step, uint64_t calls) {
  with_reporter([&](Reporter& reporter) {
    reporter.summarizer().note_spoiled(step, calls);
    return 0;
  });
}

void faultline_program_note_checksum(uint64_t step, uint64_t calls, uint64_t hash) {
  with_reporter([&](Reporter& reporter) {
    reporter.summarizer().note_checksum({step, calls, hash});
    return 0;
  });
}

void faultline_program_set_collecting(double seconds) {
  with_reporter([&](Reporter& reporter) {
    reporter.set_collecting(faultline::from_seconds(seconds));
    return 0;
  });
}

void faultline_program_exit(int status) {
  with_reporter([&](Reporter& reporter) {
    reporter.say_goodbye(faultline::plugin::ending_of(status));
    return 0;
  });
}
}
