#pragma once

#include <vector>

#include "faultline/detectors/analyzer/efforts.hpp"
#include "faultline/detectors/analyzer/statistics.hpp"

namespace faultline::analyzer {

/// How late each rank comes to the single collectives of a group, from the few that reports sample. The last to
/// enter has the shortest stay, so no common clock is needed. The median over ops ignores a pause, and a wait
/// that comes once a step.
class Lateness {
 public:
  explicit Lateness(const JobView& view) : view_(view), seconds_(view.ranks()) {}

  /// Once a tick.
  void sample(int communicator, Duration now);

  /// As a share of the work between two ops, since the last call. Ranks with too few samples are left as they are.
  void close(int communicator, const std::vector<Effort>& efforts, std::vector<float>& excesses);

 private:
  const JobView& view_;
  std::vector<Recent<8>> seconds_;  ///< by rank
  std::vector<double> stays_;
};

}  // namespace faultline::analyzer
