#pragma once

#include "faultline/core/job/step_log.hpp"
#include "faultline/sim/step/streams.hpp"

namespace faultline::sim {

/// The machine on which the interpreter runs all ranks' programs in simulated time.
class SimulatedRanks {
 public:
  SimulatedRanks(World& world, Streams& streams, Timeline& timeline);

  const RankState& state_of(Rank rank) const { return states_[rank]; }

  /// Runs the programs of all ranks that have completed a call, as far as they can go now.
  void advance_woken();

  void set_condition(Rank rank, const Condition& condition);
  bool is_dead(Rank rank) const { return states_[rank].condition.dead || states_[rank].program == nullptr; }

  const std::vector<Step>& steps() const { return steps_.log(); }

 private:
  struct State : RankState {
    State(TimerQueue& timers, std::function<void()> on_wake) : wake(timers, std::move(on_wake)) {}

    bool is_computing = false;  ///< until `wake`
    Timer wake;
  };

  // What the interpreter needs of a machine.
  friend class Interpreter<SimulatedRanks, State>;
  Duration now(Rank /*rank*/) const { return world_.now(); }
  Probe& probe(Rank rank) const { return world_.probes[rank]; }
  Call call_of(Rank rank, const Exchange& exchange) const { return world_.job.call_of(rank, exchange); }
  bool is_in(Rank rank, int slot) const { return world_.job.communicator_of(rank, slot) != Job::kNone; }
  int unfinished(Rank rank, int slot) const { return streams_.unfinished(rank, slot); }
  int place_in_probe(Rank rank, int slot) const { return streams_.place_in_probe(rank, slot); }
  void issue(Rank rank, int slot, const IssuedCall& call) { streams_.issue(rank, slot, call); }
  bool sleep(Rank rank, State& state, Duration time) const;
  bool compute(Rank rank, State& state, Duration time) const;
  void interrupt_compute(Rank rank, State& state) const;
  Duration end_step(Rank rank, const State& state);

  void advance(Rank rank);

  World& world_;
  Streams& streams_;
  Timeline& timeline_;
  Interpreter<SimulatedRanks, State> interpreter_;
  StepLog steps_;
  std::deque<State> states_;
};

}  // namespace faultline::sim
