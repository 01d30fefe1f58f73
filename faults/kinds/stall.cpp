#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind stall_fault() {
  return {.name = "stall",
          .meaning = "the rank stops before its next call, and its probe lives on",
          .fault_class = FaultClass::kH1,
          .component = Component::kHost,
          .site = Site::kStall,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.stalled = true; }};
}

}  // namespace faultline
