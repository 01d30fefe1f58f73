#pragma once

#include "faultline/runner/study/trial.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

/// Runs the trials of one point. The row is kept as the JSON that docs/studies.md describes, less its place in the
/// sweep.
Json sample_row(const Scenario& scenario, const Rehearsed& rehearsed);

bool fits_in_memory(const Scenario& scenario);

}  // namespace faultline
