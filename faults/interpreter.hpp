#pragma once

// The interpreter of one rank's program, for the `step` fidelity and for real processes. It decides what a rank
// does next under its faults. A Machine says what that takes, and provides:
//
//   now(rank), probe(rank), call_of(rank, exchange)
//   is_in(rank, slot), unfinished(rank, slot), place_in_probe(rank, slot), issue(rank, slot, call)
//   sleep(rank, state, time), compute(rank, state, time): true if the time has passed when they return
//   interrupt_compute(rank, state)
//   end_step(rank, state): returns the pause for a checkpoint
//
// A simulated machine moves the rank's clock on or sets a timer, and a real one blocks.

#include <utility>

#include "faultline/core/job/job.hpp"
#include "faultline/core/job/pacing.hpp"
#include "faultline/core/telemetry/probe.hpp"
#include "faultline/faults/mismatch.hpp"
#include "faultline/faults/timeline.hpp"

namespace faultline {

struct IssuedCall {
  Call call;
  int uneven = Collective::kEven;
  bool halts_midway = false;  ///< the GPU stops in the middle of it
  double expert_load = 1;     ///< which scales what the rank receives in a dispatch, and sends in a combine
  bool is_dispatch = false;
};

/// Where one rank is in its program.
struct RankState : Pacing, ProgramPlace {
  bool has_computed = false;  ///< in the present repeat
  bool has_input = false;
  bool gpu_stopped = false;
  bool is_kernel_stuck = false;
  bool has_failed = false;  ///< with an error of its own
  std::optional<Wait> waiting;
  const Program* program = nullptr;  ///< null for a rank that the job has lost
  Duration work{};                   ///< compute that has yet to start, at full speed
  Condition condition;
  Duration step_began_at{};
};

template <class Machine, class State>
class Interpreter {
 public:
  Interpreter(const Job& job, Timeline& timeline, Machine& machine)
      : job_(job), timeline_(timeline), machine_(machine) {}

  void start(Rank rank, State& state) const {
    state.program = &job_.program_of(rank);
    state.alone = {{rank}, {job_.ranks[rank].replica}};
    state.next_gc = job_.noise.time_to_gc_pause(rank, 0);
  }

  /// Runs the program until it must wait for time to pass, for a call to complete, or for its condition to change.
  void advance(Rank rank, State& state) {
    while (take_next_action(rank, state)) {
    }
  }

  void stop_gpu(Rank rank, State& state, int slot) {
    machine_.interrupt_compute(rank, state);
    state.gpu_stopped = true;
    timeline_.note_effect(rank, Site::kGpuHang, machine_.now(rank));
    machine_.probe(rank).begin_waiting(machine_.place_in_probe(rank, slot), machine_.now(rank));
  }

 private:
  // Each of these says whether the program can go straight on.

  bool take_next_action(Rank rank, State& state) {
    if (state.gpu_stopped || state.has_failed) return false;
    if (state.waiting) {
      if (machine_.unfinished(rank, state.waiting->slot) > state.waiting->unfinished) {
        machine_.probe(rank).begin_waiting(machine_.place_in_probe(rank, state.waiting->slot), machine_.now(rank));
        return false;
      }
      state.waiting.reset();
    }
    machine_.probe(rank).begin_host_work(machine_.now(rank));
    if (state.condition.dead) return false;
    if (state.work > 0s) return start_compute(rank, state);
    if (!state.has_input) return begin_step(rank, state);
    if (state.next == state.program->size()) return end_step(rank, state);
    const Instruction& instruction = state.instruction_in(*state.program, state.condition.mismatch, [&] {
      return timeline_.take_reordering(rank, machine_.now(rank));
    });
    return std::visit([&](const auto& each) { return execute(rank, state, each); }, instruction);
  }

  bool execute(Rank /*rank*/, State& state, const Compute& compute) {
    state.work = state.time_of(job_.noise, compute);
    ++state.next;
    return true;
  }

  bool execute(Rank rank, State& state, const Collective& collective) {
    if (!make_call(rank, state, collective, {collective.agreed()})) return false;
    ++state.next;
    return true;
  }

  bool execute(Rank rank, State& state, const Exchange& exchange) {
    if (!make_call(rank, state, {exchange.slot, exchange.signature, exchange.async},
                   machine_.call_of(rank, exchange)))
      return false;
    ++state.next;
    return true;
  }

  bool execute(Rank rank, State& state, const Wait& wait) {
    if (machine_.is_in(rank, wait.slot)) state.waiting = wait;
    ++state.next;
    return true;
  }

  bool execute(Rank rank, State& state, const Stretch& stretch) {
    if (state.repeats == stretch.count) {
      state.repeats = 0;
      ++state.next;
      return true;
    }
    if (!state.has_computed) {
      state.work = state.time_of(job_.noise, stretch.compute);
      state.has_computed = true;
      return true;
    }
    if (!make_call(rank, state, stretch.collective, {stretch.collective.agreed()})) return false;
    state.has_computed = false;
    ++state.repeats;
    return true;
  }

  bool begin_step(Rank rank, State& state) {
    state.has_input = true;
    state.step_began_at = machine_.now(rank);
    if (state.condition.input_delay > 0s) timeline_.note_effect(rank, Site::kInput, machine_.now(rank));
    return machine_.sleep(rank, state, state.condition.input_delay);
  }

  bool end_step(Rank rank, State& state) {
    // Losses can leave a rank of a step without compute with nothing to do.
    if (machine_.now(rank) == state.step_began_at) return false;
    const Duration checkpoint = machine_.end_step(rank, state);
    state.begin_next_step();
    state.rewind();
    state.has_input = false;
    if (checkpoint > 0s) machine_.probe(rank).begin_phase(Phase::kCheckpoint, machine_.now(rank));
    return machine_.sleep(rank, state, scaled(checkpoint, state.condition.checkpoint_factor));
  }

  bool start_compute(Rank rank, State& state) {
    const Duration now = machine_.now(rank);
    const bool was_stuck = std::exchange(state.is_kernel_stuck, state.condition.kernel_hangs);
    if (state.is_kernel_stuck) {
      if (!was_stuck) enqueue_behind_kernel(rank, state);
      return false;
    }
    if (state.is_gc_due(now)) return machine_.sleep(rank, state, state.take_gc_pause(job_.noise, now));
    if (state.condition.compute_factor != 1) timeline_.note_effect(rank, Site::kCompute, now);
    machine_.probe(rank).begin_compute(now);
    return machine_.compute(rank, state, scaled(std::exchange(state.work, 0s), state.condition.compute_factor));
  }

  void enqueue_behind_kernel(Rank rank, const State& state) {
    timeline_.note_effect(rank, Site::kGpuHang, machine_.now(rank));
    const Program& program = *state.program;
    for (std::size_t ahead = 0; ahead < program.size(); ++ahead) {
      const Instruction& instruction = program[(state.next + ahead) % program.size()];
      const std::optional<Collective> next = call_in(instruction);
      if (!next || !machine_.is_in(rank, next->slot)) continue;
      const auto* exchange = std::get_if<Exchange>(&instruction);
      return machine_.probe(rank).issue_early(
          machine_.place_in_probe(rank, next->slot),
          exchange != nullptr ? machine_.call_of(rank, *exchange) : Call{next->agreed()}, machine_.now(rank));
    }
  }

  /// False if a fault keeps the rank from making the call.
  bool make_call(Rank rank, State& state, const Collective& intended, const Call& call) {
    const int slot = intended.slot;
    if (!machine_.is_in(rank, slot)) return true;
    const Duration now = machine_.now(rank);
    if (state.condition.stalled) {
      timeline_.note_effect(rank, Site::kStall, now);
      return false;
    }
    if (state.condition.raises) {
      timeline_.note_effect(rank, Site::kCrash, now);
      machine_.probe(rank).begin_phase(Phase::kFailed, now);
      state.has_failed = true;
      return false;
    }
    const auto issue = [&](const Call& actual, int uneven) {
      const bool halts = state.condition.gpu_hangs && !state.gpu_stopped;
      machine_.issue(rank, slot,
                     {actual, uneven, halts, job_.noise.expert_load(rank, state.step, intended.routed),
                      intended.routed.is_dispatch});
      if (halts) stop_gpu(rank, state, slot);
    };
    const std::optional<Mismatch> mismatch =
        state.condition.mismatch ? timeline_.take_mismatch(rank, now, call.signature.op, call.send_to != kNoRank)
                                 : std::nullopt;
    if (!mismatch) {
      issue(call, intended.uneven);
    } else if (*mismatch == Mismatch::kSendOrder) {
      issue({call.signature, kNoRank, call.send_to}, Collective::kEven);
    } else {
      for (const Signature& wrong : mismatched_calls(intended.signature, *mismatch))
        issue({wrong, call.send_to, call.receive_from}, Collective::kEven);
    }
    if (!intended.async) state.waiting = Wait{slot};
    return true;
  }

  const Job& job_;
  Timeline& timeline_;
  Machine& machine_;
};

}  // namespace faultline
