#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/throughput.hpp"

namespace faultline {

/// A scenario's job without its faults and checkpoints.
struct JobEstimate {
  Duration step{};
  /// Of a rank of the busiest stage: "compute", "bubble", and its waits for each kind of group by that one's
  /// label.
  std::map<std::string, Duration> breakdown;
  std::string scenario;
  int ranks = 0;
  std::optional<Throughput> throughput;
  std::vector<RoleMemory> memory;
  std::vector<std::string> warnings;
};

/// Throws InputError.
JobEstimate estimate_job(const Scenario& scenario);

struct StepCalibration {
  Duration measured{};
  Duration before{};
  Duration after{};
  double speed = 1;
  std::vector<std::string> warnings;
  std::string scenario;  ///< the file's text with the fit in it
};

/// Fits the framework's speed to one measured step of the file's job. Throws InputError.
StepCalibration calibrate_step(const std::string& path, const std::vector<std::string>& overrides,
                               Duration measured);

}  // namespace faultline
