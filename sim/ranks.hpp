#pragma once

#include "faultline/core/job/step_log.hpp"
#include "faultline/sim/streams.hpp"

namespace faultline::sim {

/// The machine on which the interpreter runs all ranks' programs in simulated time. Each runs on its own clock
/// until it must wait for a call to complete, or would pass the horizon. That waiting is the only way in which one
/// rank's fault reaches another.
class SimulatedRanks {
 public:
  /// Something that can run whole steps in the interpreter's place.
  class Substitute {
   public:
    virtual ~Substitute() = default;
    /// All ranks are about to end a step, each at the time on its clock. It may `suspend` them.
    virtual void on_all_at_step_end() = 0;
    virtual void before_wake(Rank rank) = 0;
  };

  SimulatedRanks(World& world, Streams& streams, Timeline& timeline);

  void set_substitute(Substitute& substitute) { substitute_ = &substitute; }
  void suspend();
  void resume_at_step_end(const Pacing& pacing, Duration time);
  const RankState& state_of(Rank rank) const { return states_[rank]; }

  /// Runs the programs of all ranks that have completed a call, as far as they can go now.
  void advance_woken();

  void set_condition(Rank rank, const Condition& condition);
  bool is_dead(Rank rank) const { return states_[rank].condition.dead || states_[rank].program == nullptr; }

  const std::vector<Step>& steps() const { return steps_.log(); }
  StepLog& step_log() { return steps_; }

 private:
  struct State : RankState {
    bool is_computing = false;  ///< until `wake`
    bool is_at_step_end = false;
    Timer wake;
  };

  // What the interpreter needs of a machine.
  friend class Interpreter<SimulatedRanks, State>;
  Duration now(Rank rank) const { return streams_.clock(rank); }
  Probe& probe(Rank rank) const { return world_.probes[rank]; }
  Call call_of(Rank rank, const Exchange& exchange) const { return streams_.call_of(rank, exchange); }
  bool is_in(Rank rank, int slot) const { return streams_.is_in(rank, slot); }
  int unfinished(Rank rank, int slot) const { return streams_.unfinished(rank, slot); }
  int place_in_probe(Rank rank, int slot) const { return streams_.place_in_probe(rank, slot); }
  void issue(Rank rank, int slot, const IssuedCall& call) { streams_.issue(rank, slot, call); }
  bool sleep(Rank rank, State& state, Duration time) const;
  bool compute(Rank rank, State& state, Duration time) const;
  bool run_repeats(Rank rank, const Stretch& stretch);
  void interrupt_compute(Rank rank, State& state) const;
  bool may_end_step(Rank rank, State& state);
  Duration end_step(Rank rank, const State& state);

  void advance(Rank rank);

  World& world_;
  Streams& streams_;
  Timeline& timeline_;
  Interpreter<SimulatedRanks, State> interpreter_;
  int members_;
  int at_step_end_ = 0;
  Substitute* substitute_ = nullptr;
  bool is_suspended_ = false;
  StepLog steps_;
  std::vector<State> states_;
  std::vector<Duration> compute_times_;  ///< by member, within `run_repeats`
};

}  // namespace faultline::sim
