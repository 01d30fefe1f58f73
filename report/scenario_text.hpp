#pragma once

#include "faultline/experiment/scenario/scenario.hpp"

namespace faultline {

// The scenario with every default filled in. Either text loads as the same scenario.
std::string to_yaml(const Scenario& scenario);
std::string to_json(const Scenario& scenario);

}  // namespace faultline
