#pragma once

#include "faultline/faults/timeline.hpp"
#include "faultline/recovery/controller.hpp"
#include "faultline/runner/run/backends/rank_processes.hpp"
#include "faultline/runner/run/live/live_job.hpp"

namespace faultline {

/// Acts on the diagnoses of a user's own job. The script restores its own state: from its checkpoint after a
/// restart, or from its peers in a spare.
class ScriptRecovery {
 public:
  /// Throws InputError for a recovery that such a job cannot have.
  static void require_possible(const Scenario& scenario, const RunOptions& options);

  /// All of these must outlive it.
  ScriptRecovery(const Scenario& scenario, Timeline& timeline, LiveJob& job, RankProcesses& processes)
      : settings_(scenario.recovery.value()),
        ranks_(scenario.cluster.ranks()),
        timeline_(timeline),
        job_(job),
        processes_(processes) {}

  /// Now and then, on the run's clock.
  void look(Duration now);

  bool is_under_way() const { return !recoveries_.empty() && !recoveries_.back().resumed_at; }
  const std::vector<Recovery>& recoveries() const { return recoveries_; }

 private:
  void begin(Ranks blamed, bool needs_checkpoint, Duration now);

  const RecoverySettings& settings_;
  int ranks_;
  Timeline& timeline_;
  LiveJob& job_;
  RankProcesses& processes_;
  std::vector<Recovery> recoveries_;
  std::size_t treated_ = 0;  ///< diagnoses
  Ranks ended_;
  Duration start_at_{};
  int jobs_before_ = 0;
};

/// Adds what each recovery has cost, and those that the job made by itself. `diagnoses` give those their ranks.
std::vector<Recovery> with_own_recoveries(std::vector<Recovery> recoveries, const real::JobCourse& course,
                                          const std::vector<Diagnosis>& diagnoses);

}  // namespace faultline
