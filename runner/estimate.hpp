#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/throughput.hpp"
#include "faultline/sim/step_estimate.hpp"

namespace faultline {

/// A scenario's job without its faults and checkpoints.
struct JobEstimate : sim::StepEstimate {
  std::string scenario;
  int ranks = 0;
  bool is_simulated = false;  ///< with every rank, as they are not alike; there is then no breakdown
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
