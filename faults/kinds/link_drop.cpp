#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind link_drop_fault() {
  return {.name = "link_drop",
          .meaning = "the link carries nothing",
          .fault_class = FaultClass::kH3,
          .component = Component::kNic,
          .site = Site::kLink,
          .settings = {kLink, kSilent},
          .apply = [](const SettingValues& settings, Duration, Condition& condition) {
            take_link_down(settings, condition);
          }};
}

}  // namespace faultline
