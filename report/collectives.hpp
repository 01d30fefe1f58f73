#pragma once

#include "faultline/runner/estimate/calibrate.hpp"
#include "faultline/runner/estimate/collective.hpp"

namespace faultline {

std::string to_text(const CollectiveTable& table);
std::string to_json(const CollectiveTable& table);
std::string to_text(const Calibration& calibration);
std::string to_json(const Calibration& calibration);

}  // namespace faultline
