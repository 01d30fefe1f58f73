#pragma once

#include "faultline/runner/calibrate.hpp"
#include "faultline/runner/collective.hpp"

namespace faultline {

std::string to_text(const CollectiveTable& table);
std::string to_json(const CollectiveTable& table);
std::string to_text(const Calibration& calibration);
std::string to_json(const Calibration& calibration);

}  // namespace faultline
