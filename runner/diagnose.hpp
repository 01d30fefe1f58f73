#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/timeline/recorder.hpp"

namespace faultline {

struct DiagnoseResult {
  std::string detector;
  int ranks = 0;
  Duration length{};  ///< of what could be read
  std::vector<Diagnosis> diagnoses;
  std::vector<std::string> warnings;
  bool is_of_dumps = false;             ///< which show one moment, so its times are all 0
  std::optional<RunTimeline> timeline;  ///< of dumps, only the chains
};

struct DiagnoseOptions {
  bool keeps_timeline = false;
  std::function<void(double fraction)> on_progress;
};

/// Replays recorded telemetry through a detector, or analyses flight-recorder dumps. `path` is their folder, a
/// file in it, or a run's output folder. Throws InputError if there is neither.
DiagnoseResult diagnose(const std::string& path, const DetectorChoice& choice,
                        const DiagnoseOptions& options = {});

}  // namespace faultline
