#pragma once

#include "faultline/config/scenario.hpp"

namespace faultline {

/// The factor, either way, within which the real steps of four of five such jobs lie. `in_calls` is the share of
/// the simulated step that is spent in calls.
double step_margin(const Scenario& scenario, double in_calls);

}  // namespace faultline
