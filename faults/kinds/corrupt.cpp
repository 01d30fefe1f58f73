#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind corrupt_fault() {
  static constexpr auto kNames = names_of(Corruption{});
  static constexpr Setting kWhat{
      .name = "what",
      .unit = Setting::Unit::kChoice,
      .help = "its gradient is NaN before the reduction, or one number in its copy of the weights changes",
      .fallback = 0,
      .choices = kNames};
  return {.name = "corrupt",
          .meaning = "once, the rank computes a wrong result",
          .fault_class = FaultClass::kC1,
          .component = Component::kGpu,
          .site = Site::kNumbers,
          .settings = {kWhat},
          .apply = [](const SettingValues& settings, Duration,
                      Condition& condition) { condition.corruption = settings.choice<Corruption>(kWhat); },
          .happens_once = true};
}

}  // namespace faultline
