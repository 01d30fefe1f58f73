#pragma once

#include <string>
#include <string_view>

#include "faultline/core/units.hpp"

namespace faultline {

struct Gpu {
  std::string preset;
  double tflops = 0;           ///< dense BF16 peak
  double efficiency = 0;       ///< the share of that peak which a transformer layer reaches
  Bandwidth nvlink_bandwidth;  ///< what a collective can use of one port, in each direction
  Duration nvlink_latency{};   ///< of one message
};

/// Throws InputError for an unknown name.
Gpu gpu_preset(std::string_view name);

}  // namespace faultline
