#pragma once

#include "faultline/sim/ranks.hpp"
#include "faultline/sim/steady/replay.hpp"
#include "faultline/sim/steady/solver.hpp"

namespace faultline::sim {

/// Takes over from the interpreter for steps in which no fault begins or ends, and none stops a rank or a link.
/// Such a step is solved as a whole, and told to the probes only as their reports fall due.
class SteadySteps final : public SimulatedRanks::Substitute {
 public:
  /// Offers to run the job's first step.
  SteadySteps(World& world, Streams& streams, SimulatedRanks& ranks, const Timeline& timeline,
              Duration report_period);

  void on_all_at_step_end() override;
  void before_wake(Rank rank) override;

  /// Before the rank's probe is read.
  void catch_up(Rank rank) {
    if (engine_) engine_->replay.catch_up(rank, world_.now());
  }

 private:
  struct Engine {
    Engine(World& world, StepTable steps, Duration report_period)
        : table(std::move(steps)), solver(world, table, report_period), replay(world, table, report_period) {}

    StepTable table;
    StepSolver solver;
    ProbeReplay replay;
  };

  void take_over(bool is_first_step);
  void go_on();
  bool solve_next(bool is_first_step, bool starts_replay);
  std::pair<Duration, Duration> first_and_last_of(const std::vector<SteadyRank>& ranks) const;

  World& world_;
  Streams& streams_;
  SimulatedRanks& interpreted_;
  const Timeline& timeline_;
  Duration report_period_;
  Ranks members_;
  std::unique_ptr<Engine> engine_;
  bool is_irregular_ = false;
  std::vector<SteadyRank> ranks_;  ///< at the end of the last solved step
  std::vector<SteadyRank> tried_;
  Duration last_step_began_at_{};  ///< on its last rank
  Timer first_end_;                ///< of the last solved step
  Timer last_end_;                 ///< of the step before it
};

}  // namespace faultline::sim
