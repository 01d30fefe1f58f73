#pragma once

#include "faultline/core/units.hpp"

namespace faultline {

/// The same clock in all processes of one machine.
inline Duration machine_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace faultline
