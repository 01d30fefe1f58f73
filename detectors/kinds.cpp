#include "faultline/detectors/kinds.hpp"

namespace faultline {

std::span<const DetectorKind> detector_kinds() {
  static constexpr std::array kKinds{
      DetectorKind{"faultline", {.hang_after = 15s}, make_analyzer},
      DetectorKind{"ccl-d", {.hang_after = 300s}, make_ccl_d},
      DetectorKind{"watchdog", {.hang_after = 10min}, make_watchdog},
  };
  return kKinds;
}

}  // namespace faultline
