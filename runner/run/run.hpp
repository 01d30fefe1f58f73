#pragma once

#include "faultline/runner/analysis/timeline/recorder.hpp"
#include "faultline/runner/run/backends/backend.hpp"
#include "faultline/runner/run/damage.hpp"
#include "faultline/runner/run/score/fate.hpp"
#include "faultline/runner/run/score/score.hpp"

namespace faultline {

struct DetectorResult {
  std::string name;
  std::vector<Diagnosis> diagnoses;
  Score score;
  std::string failure;  ///< why it stopped early, if it did
  Insights insights;    ///< of the last epoch
};

struct RunResult : RunOutcome {
  std::string scenario;
  std::string_view backend;
  std::uint64_t seed = 0;
  std::string recording_failure;
  std::optional<RunTimeline> timeline;
  std::vector<Injected> injected;
  Damage damage;
  std::vector<DetectorResult> detectors;
  bool is_scored = true;  ///< false for a job that was only watched, where the truth is unknown
  bool is_judged = false;
  std::vector<std::string> failures;  ///< of the scenario's expectations
  JobFate fate;
  std::optional<std::vector<std::string>> job_failures;  ///< those of `expect_job` among them, if it has that

  bool passed() const { return failures.empty() && backend_failure.empty(); }
};

/// The detectors and the timeline of one run.
class Observers {
 public:
  /// Both must outlive it.
  Observers(const Scenario& scenario, const RunOptions& options);

  TelemetryFanout& fanout() { return fanout_; }

  /// As things stand. Without `injected`, nothing is scored.
  RunResult result(RunOutcome outcome, const std::vector<Injected>* injected,
                   const RunOutcome* undisturbed = nullptr) const;

 private:
  const Scenario& scenario_;
  const RunOptions& options_;
  TimelineRecorder timeline_recorder_;
  LinkPeers link_peers_;
  TelemetryFanout fanout_;
};

/// Throws InputError if a script's second run has found the files of its first.
void require_fresh_start(const RunResult& second, const RunOutcome& first);

/// On a backend that was made for this scenario and these options.
RunResult run_scenario(const Scenario& scenario, const RunOptions& options, Backend& backend);

RunResult run_scenario(const Scenario& scenario, const RunOptions& options = {});

}  // namespace faultline
