#pragma once

#include "faultline/runner/study/trial.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

/// Runs the trials of one point. The row is kept as the JSON that docs/studies.md describes, less its place in the
/// sweep.
Json sample_row(const Scenario& scenario, const Rehearsed& rehearsed);

bool fits_in_memory(const Scenario& scenario);

/// The row's `steps`, `tokens` and `cost` at a few multiples of the failure rate. None for a failure log.
Json sample_other_rates(Scenario scenario, const Rehearsed& rehearsed);

}  // namespace faultline
