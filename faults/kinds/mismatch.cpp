#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind mismatch_fault() {
  return {.name = "mismatch",
          .meaning = "once, the rank's next collective or send differs from what its peers expect",
          .fault_class = FaultClass::kH2,
          .component = Component::kSoftware,
          .site = Site::kMismatch,
          .settings = {kWhatDiffers},
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.mismatch = true; }};
}

}  // namespace faultline
