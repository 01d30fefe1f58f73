#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind init_hang_fault() {
  return {.name = "init_hang",
          .meaning = "the rank hangs in start-up, and never makes a call",
          .fault_class = FaultClass::kH1,
          .component = Component::kHost,
          .site = Site::kStall,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.stalled = true; },
          .is_of_start = true};
}

}  // namespace faultline
