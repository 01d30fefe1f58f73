#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/faults/truth.hpp"

namespace faultline {

/// A sentence for each expectation that is not met, and for each diagnosis that was not expected. It does not
/// matter how the ranks are grouped into diagnoses.
std::vector<std::string> unmet(const std::vector<Expectation>& expectations,
                               const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected);

}  // namespace faultline
