#pragma once

#include <vector>

#include "faultline/core/comm/signature.hpp"
#include "faultline/faults/fault.hpp"

namespace faultline {

/// The calls that a rank makes in place of the one it should: none, a different one, or one too many.
std::vector<Signature> mismatched_calls(const Signature& intended, Mismatch what);

}  // namespace faultline
