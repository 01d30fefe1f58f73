#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind throttle_fault() {
  return {.name = "throttle",
          .meaning = "compute takes factor times as long",
          .fault_class = FaultClass::kS1,
          .component = Component::kGpu,
          .site = Site::kCompute,
          .settings = {kFactor},
          .apply = [](const SettingValues& settings, Duration,
                      Condition& condition) { condition.compute_factor *= settings.number(kFactor); },
          .strength = kFactorAsStrength,
          .slowed_by = slowed_by_factor};
}

}  // namespace faultline
