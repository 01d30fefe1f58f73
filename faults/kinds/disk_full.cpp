#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind disk_full_fault() {
  return {.name = "disk_full",
          .meaning = "checkpoints cannot be written; on all ranks, unless it has a target",
          .fault_class = FaultClass::kH3,
          .component = Component::kStorage,
          .site = Site::kSave,
          .apply = [](const SettingValues&, Duration, Condition& condition) { condition.has_full_disk = true; },
          .needs_no_target = true};
}

}  // namespace faultline
