#pragma once

#include <string>

#include "faultline/faults/failures.hpp"

namespace faultline {

/// A log of real failures, as CSV, JSON or JSON Lines. `repair` is for those whose end it does not give. The first
/// of `rules` whose words a cause has decides its kind, before our own words do. Throws InputError.
FailureTrace read_trace(const std::string& path, Duration repair, const std::vector<CauseRule>& rules);

}  // namespace faultline
