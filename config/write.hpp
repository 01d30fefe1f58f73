#pragma once

#include <nlohmann/json_fwd.hpp>

#include "faultline/config/scenario.hpp"

namespace faultline {

// The scenario with every default filled in. Either text loads as the same scenario.
std::string to_yaml(const Scenario& scenario);
std::string to_json(const Scenario& scenario);

/// Numbers and truth values become those of JSON, and all else text.
nlohmann::ordered_json value_of(const Node& node);

}  // namespace faultline
