#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind gpu_hang_fault() {
  return {.name = "gpu_hang",
          .meaning = "the GPU stops in the middle of a call",
          .fault_class = FaultClass::kH3,
          .component = Component::kGpu,
          .site = Site::kGpuHang,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.gpu_hangs = true; }};
}

}  // namespace faultline
