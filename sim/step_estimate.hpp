#pragma once

#include <map>

#include "faultline/core/job/job.hpp"

namespace faultline::sim {

struct StepEstimate {
  Duration step{};
  /// Of the busiest stage: "compute", "bubble", and its waits for each kind of group by that group's label.
  std::map<std::string, Duration> breakdown;
};

/// A healthy step of a job in which all ranks of a program behave alike, and all programs meet only in sends and
/// in collectives of the whole job. Of noise it knows jitter and uneven experts, and of contention only a rank's
/// own ports.
StepEstimate estimate_step(const Job& job, const NoiseSettings& noise);

}  // namespace faultline::sim
