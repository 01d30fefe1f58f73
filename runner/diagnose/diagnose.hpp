#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/analysis/timeline/recorder.hpp"
#include "faultline/workloads/trace/causes.hpp"

namespace faultline {

struct DiagnoseResult {
  std::string detector;
  int ranks = 0;
  Duration length{};  ///< of what could be read
  JobOutcome outcome = JobOutcome::kUnknown;
  std::vector<Diagnosis> diagnoses;
  std::vector<std::string> warnings;
  /// What was read, if it was no recording. Dumps and logs show how a job ended, so their times are all 0.
  std::string sources;
  std::optional<RunTimeline> timeline;  ///< without a recording, only the chains
  Insights insights;
  std::optional<trace::Causes> causes;  ///< of traces

  bool has_times() const { return sources.empty(); }
};

struct DiagnoseOptions {
  bool keeps_timeline = false;
  std::function<void(double fraction)> on_progress;
};

/// Replays recorded telemetry through a detector, and analyses flight-recorder dumps and logs. A path is a file, a
/// folder, or "-" for standard input. Throws InputError if they hold none of these.
DiagnoseResult diagnose(const std::vector<std::string>& paths, const DetectorChoice& choice,
                        const DiagnoseOptions& options = {});

}  // namespace faultline
