#pragma once

#include <nlohmann/json.hpp>

#include "faultline/runner/suite/outcome.hpp"

namespace faultline {

// The one form of an outcome: between processes, in results and in baselines.

nlohmann::ordered_json json_of(const CaseOutcome& outcome);

/// Throws nlohmann's exceptions.
CaseOutcome outcome_from(const nlohmann::ordered_json& json);

}  // namespace faultline
