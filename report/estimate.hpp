#pragma once

#include "faultline/runner/estimate/calibrate_software.hpp"
#include "faultline/runner/estimate/estimate.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

// A run's result has these too.
std::string describe(const Throughput& throughput);
std::string describe(const std::vector<RoleMemory>& memory);
Json json_of_throughput(const std::optional<Throughput>& throughput);
Json json_of_memory(const std::vector<RoleMemory>& memory);

std::string to_text(const JobEstimate& estimate);
std::string to_json(const JobEstimate& estimate);
std::string to_text(const SoftwareCalibration& calibration);
std::string to_json(const SoftwareCalibration& calibration);

}  // namespace faultline
