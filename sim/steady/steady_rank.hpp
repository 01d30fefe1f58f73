#pragma once

#include "faultline/core/job/pacing.hpp"

namespace faultline::sim {

/// A rank between two steps, with faults that only slow it.
struct SteadyRank : Pacing {
  Duration clock{};
  double compute_factor = 1;
  Duration input_delay{};

  Duration slowed_time_of(const Noise& noise, const Compute& compute) {
    const Duration time = time_of(noise, compute);
    return compute_factor == 1 ? time : scaled(time, compute_factor);
  }
};

}  // namespace faultline::sim
