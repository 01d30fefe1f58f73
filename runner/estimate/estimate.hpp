#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/estimate/throughput.hpp"

namespace faultline {

/// A scenario's job without its faults and checkpoints. It is the same for every seed.
struct JobEstimate {
  Duration step{};                  ///< the mean
  std::array<Duration, 2> range{};  ///< in which the steps of four of five such jobs would lie
  /// Of a rank of the busiest stage: "compute", "bubble", and its waits for each kind of group by that one's
  /// label.
  std::map<std::string, Duration> breakdown;
  std::string scenario;
  std::string framework;  ///< empty without a model
  int ranks = 0;
  std::optional<Throughput> throughput;
  std::vector<RoleMemory> memory;
  std::vector<std::string> warnings;
};

/// Throws InputError.
JobEstimate estimate_job(const Scenario& scenario);

}  // namespace faultline
