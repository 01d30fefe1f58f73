#pragma once

#include <string>
#include <string_view>

#include "faultline/core/names.hpp"
#include "faultline/core/units.hpp"

namespace faultline {

/// GPUs of one vendor share a collective library, and those of two do not.
enum class Vendor { kNvidia, kAmd };
constexpr auto names_of(Vendor) { return name_list("nvidia", "amd"); }

struct Gpu {
  std::string preset;
  Vendor vendor = Vendor::kNvidia;
  double tflops = 0;      ///< dense BF16 peak
  double efficiency = 0;  ///< the share of that peak which a typical transformer layer reaches
  Bytes memory;
  Bandwidth memory_bandwidth;
  Bandwidth pcie_bandwidth;     ///< usable, in each direction
  Bandwidth nvlink_bandwidth;   ///< what a ring can use of one port, in each direction
  Duration nvlink_latency{};    ///< of one hop with the Simple protocol
  Duration launch_latency{};    ///< of one op with the Simple protocol
  double relay_efficiency = 0;  ///< of the port, in an op that crosses the network and so runs on fewer channels
  double nvls_efficiency = 0;   ///< of the port, when the switch reduces; 0 where it cannot
  Bandwidth ll_bandwidth;       ///< the most that the LL protocol moves in one NVLink domain

  double power_headroom = 0;  ///< what a rack is taken to allow, unless the cluster says

  // Of the peak, over BF16's; 0 where the GPU cannot compute in that precision.
  double fp8_speedup = 0;
  double fp4_speedup = 0;

  bool operator==(const Gpu&) const = default;
};

/// Throws InputError for an unknown name.
Gpu gpu_preset(std::string_view name);
std::vector<Gpu> gpu_presets();

}  // namespace faultline
