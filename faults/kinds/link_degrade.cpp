#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind link_degrade_fault() {
  return {
      .name = "link_degrade",
      .meaning = "the link has 1/factor of its bandwidth",
      .fault_class = FaultClass::kS2,
      .component = Component::kNic,
      .site = Site::kLink,
      .settings = {kFactor, kLink},
      .apply = [](const SettingValues& settings, Duration,
                  Condition& condition) { condition.port(link_of(settings)).share /= settings.number(kFactor); },
      .strength = kFactorAsStrength,
      .slowed_by = slowed_by_factor};
}

}  // namespace faultline
