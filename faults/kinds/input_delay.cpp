#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind input_delay_fault() {
  static constexpr Setting kDelay{
      .name = "delay", .unit = Setting::Unit::kTime, .help = "By how much each step is late", .least = 1e-6};
  return {.name = "input_delay",
          .meaning = "each step starts late",
          .fault_class = FaultClass::kS1,
          .component = Component::kHost,
          .site = Site::kInput,
          .settings = {kDelay},
          .apply = [](const SettingValues& settings, Duration,
                      Condition& condition) { condition.input_delay += settings.time(kDelay); },
          .strength = {"delay, s", [](const SettingValues& settings) { return settings.number(kDelay); }},
          .slowed_by = [](double factor, Duration step) -> SettingValues {
            return {{kDelay.name, to_seconds(scaled(step, factor - 1))}};
          }};
}

}  // namespace faultline
