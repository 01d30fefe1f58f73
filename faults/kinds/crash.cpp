#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind crash_fault() {
  return {.name = "crash",
          .meaning = "the process dies, and its probe goes silent",
          .fault_class = FaultClass::kH3,
          .component = Component::kHost,
          .site = Site::kCrash,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.dead = true; }};
}

}  // namespace faultline
