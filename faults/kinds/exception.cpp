#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind exception_fault() {
  return {.name = "exception",
          .meaning = "at its next call, the process ends with an error of its own",
          .fault_class = FaultClass::kH3,
          .component = Component::kSoftware,
          .site = Site::kCrash,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.raises = true; }};
}

}  // namespace faultline
