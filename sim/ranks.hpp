#pragma once

#include "faultline/core/job/step_log.hpp"
#include "faultline/faults/interpreter.hpp"
#include "faultline/sim/streams.hpp"

namespace faultline::sim {

/// The machine on which the interpreter runs all ranks' programs in simulated time. Each runs until it must wait
/// for time to pass or for a call to complete; that waiting is the only way in which one rank's fault reaches
/// another.
class SimulatedRanks {
 public:
  /// With `fuse`, stretches that nothing can disturb are priced at once, which changes no result.
  SimulatedRanks(World& world, Streams& streams, Timeline& timeline, bool fuse);

  /// Runs the rank's program as far as it can go now.
  void advance(Rank rank);

  void prefetch_rank(Rank rank) const { prefetch(states_[rank]); }

  void set_condition(Rank rank, const Condition& condition);
  bool is_dead(Rank rank) const { return states_[rank].condition.dead || states_[rank].program == nullptr; }

  /// Nothing is fused across this time, so that reports made then are exact.
  void set_next_report(Duration time) { next_report_ = time; }

  const std::vector<Step>& steps() const { return steps_.log(); }

 private:
  struct Timing {
    Timer wake;
    const Ranks* leads = nullptr;   ///< the members of a fused stretch, of which it wakes first
    Duration next_change = kNever;  ///< of its condition
    bool has_yielded = false;       ///< at the start of the present stretch
    bool is_computing = false;
  };

  struct alignas(64) State : Timing, RankState {};

  // What the interpreter needs of a machine.
  friend class Interpreter<SimulatedRanks, State>;
  Duration now() const { return world_.now(); }
  Probe& probe(Rank rank) const { return world_.probes[rank]; }
  Call call_of(Rank rank, const Exchange& exchange) const { return streams_.call_of(rank, exchange); }
  bool is_in(Rank rank, int slot) const { return streams_.is_in(rank, slot); }
  int unfinished(Rank rank, int slot) const { return streams_.unfinished(rank, slot); }
  int place_in_probe(Rank rank, int slot) const { return streams_.place_in_probe(rank, slot); }
  void issue(Rank rank, int slot, const Call& call, int uneven, bool halts) {
    streams_.issue(rank, slot, call, uneven, halts);
  }
  bool sleep(State& state, Duration time) const;
  bool compute(Rank rank, State& state, Duration time) const;
  bool takes_over(Rank rank, State& state, const Stretch& stretch);
  static void end_stretch(State& state) { state.has_yielded = false; }
  void interrupt_compute(Rank rank, State& state) const;
  Duration end_step(Rank rank, const State& state);

  void wake(Rank rank);
  bool fuse(Rank rank, const Stretch& stretch);

  World& world_;
  Streams& streams_;
  Timeline& timeline_;
  Interpreter<SimulatedRanks, State> interpreter_;
  bool fuses_;
  StepLog steps_;
  Duration next_report_{};
  std::vector<State> states_;
};

}  // namespace faultline::sim
