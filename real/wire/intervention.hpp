#pragma once

#include "faultline/core/recovery.hpp"
#include "faultline/real/wire/frame.hpp"

namespace faultline::real {

/// Tells a surviving worker to abort its communicators and join a new epoch. Word 0 is the time.
Frame abort_frame(const Intervention& intervention, Duration now);

/// Without its times. Throws InputError.
Intervention intervention_in(const Frame& frame, int ranks);

}  // namespace faultline::real
