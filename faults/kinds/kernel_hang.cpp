#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind kernel_hang_fault() {
  return {.name = "kernel_hang",
          .meaning = "the next compute kernel never ends, and the host enqueues the call after it",
          .fault_class = FaultClass::kH3,
          .component = Component::kGpu,
          .site = Site::kGpuHang,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.kernel_hangs = true; }};
}

}  // namespace faultline
