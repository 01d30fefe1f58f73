#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind congestion_fault() {
  static constexpr Setting kLoad{.name = "load",
                                 .unit = Setting::Unit::kPercentage,
                                 .help = "The share that the foreign traffic takes",
                                 .most = 0.999,
                                 .why_above_least = "use more than 0%"};
  return {
      .name = "congestion",
      .meaning = "foreign traffic takes a share of the NIC",
      .fault_class = FaultClass::kS2,
      .component = Component::kNic,
      .site = Site::kLink,
      .settings = {kLoad},
      .apply = [](const SettingValues& settings, Duration,
                  Condition& condition) { condition.port(Transport::kNic).share *= 1 - settings.number(kLoad); },
      .strength = {"load, as a share of the link",
                   [](const SettingValues& settings) { return settings.number(kLoad); }},
      .slowed_by = [](double factor, Duration) -> SettingValues {
        return {{kLoad.name, 1 - 1 / factor}};
      }};
}

}  // namespace faultline
