#pragma once

#include "faultline/core/job/step_log.hpp"
#include "faultline/faults/truth.hpp"
#include "faultline/recovery/controller.hpp"

namespace faultline {

/// What happened to training from a fault's first effect until its end, and in the recovery that ended it. Faults
/// that overlap each count all of it.
struct FaultDamage {
  std::optional<Duration> step_before;
  std::optional<Duration> step_during;  ///< absent if none was completed
  std::optional<double> lost_gpu_hours;
};

struct Damage {
  std::vector<FaultDamage> by_fault;
  double checkpoint_share = 0;           ///< of the run's time
  std::optional<double> lost_gpu_hours;  ///< to faults, recoveries and checkpoints together
  std::optional<double> goodput;         ///< the share of the time that is left
};

struct RunCourse {
  Duration duration{};  ///< for a job that has died, as long as it should have run
  int ranks = 0;
  std::vector<Recovery> recoveries;
  /// For a run that has no step before its first fault.
  std::function<Duration()> estimate_healthy_step;
  Duration spoiled_at =
      kNever;  ///< by a wrong result that the job has kept, so that later steps are worth nothing

  struct Counted {
    Duration first_step_end{};  ///< the time before it is start-up, and no loss
    std::uint64_t sound_steps_since = 0;
  };
  std::optional<Counted> counted;  ///< of a user's job, whose log may lack steps
};

/// Losses are counted against the steps before the first fault, or else the estimate. Without either, they are
/// unknown.
Damage damage_of(const StepStatistics& steps, const std::vector<Injected>& faults, const RunCourse& run);

}  // namespace faultline
