#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind out_of_memory_fault() {
  return {.name = "out_of_memory",
          .meaning = "once, the rank gets an error for want of GPU memory",
          .fault_class = FaultClass::kH3,
          .component = Component::kSoftware,
          .site = Site::kCrash,
          .apply = [](const SettingValues&, Duration,
                      Condition& condition) { condition.raises = condition.lacks_memory = true; },
          .happens_once = true};
}

}  // namespace faultline
