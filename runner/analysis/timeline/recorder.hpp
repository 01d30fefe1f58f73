#pragma once

#include <memory>

#include "faultline/core/job/step_log.hpp"
#include "faultline/detectors/view/wait_chain.hpp"
#include "faultline/runner/analysis/timeline/heat.hpp"
#include "faultline/runner/analysis/timeline/step_times.hpp"

namespace faultline {

/// What a report shows beyond the result, all of it from telemetry.
struct RunTimeline {
  static constexpr std::size_t kMostChains = 6;

  HeatMap heat;
  std::vector<Step> steps;        ///< as the first rank to end them saw them: the mean of those in a period
  std::vector<WaitChain> chains;  ///< by diagnosis of the first detector, as of its last refinement
  Ranks close_up;                 ///< a few suspects and their nearest peers
};

/// Listens beside the detectors. Times are the run's.
class TimelineRecorder {
 public:
  /// Before any report, and at the start of each later epoch.
  void start_epoch(const Manifest& manifest, Duration now);
  void follow_manifest(const Manifest& manifest);
  void receive(const Report& report, Duration now);

  /// After the first detector's tick, with its diagnoses of this epoch.
  void tick(Duration now, const std::vector<Diagnosis>& diagnoses);

  /// The suspects are those of each fault or diagnosis.
  RunTimeline so_far(Duration end, const std::vector<Ranks>& suspects) const;

 private:
  std::optional<Manifest> first_manifest_;  ///< a later one may lack the suspects
  Manifest manifest_;
  std::optional<JobView> view_;
  std::optional<HeatGauge> heat_;
  RunTimeline timeline_;
  StepTimes steps_;
  Duration origin_{};
  std::size_t earlier_diagnoses_ = 0;
};

}  // namespace faultline
