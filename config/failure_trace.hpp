#pragma once

#include "faultline/faults/failures.hpp"

namespace faultline {

/// Reads a list of events in the format of InfiniteHBD's trace. A fault that never ends takes `repair`. Throws
/// InputError.
FailureTrace read_trace(const std::string& path, Duration repair);

}  // namespace faultline
