#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind storage_degrade_fault() {
  static constexpr Setting kInput{.name = "input",
                                  .unit = Setting::Unit::kTime,
                                  .help = "How long a step's input takes to read from healthy storage",
                                  .fallback = 0.1,
                                  .least = 1e-6,
                                  .most = 3600};
  return {.name = "storage_degrade",
          .meaning = "checkpoints and input take factor times as long, on all ranks",
          .fault_class = FaultClass::kS1,
          .component = Component::kStorage,
          .site = Site::kInput,
          .settings = {kFactor, kInput},
          .apply =
              [](const SettingValues& settings, Duration, Condition& condition) {
                condition.checkpoint_factor *= settings.number(kFactor);
                condition.input_delay += scaled(settings.time(kInput), settings.number(kFactor) - 1);
              },
          .strength = kFactorAsStrength,
          .slowed_by = [](double factor, Duration step) -> SettingValues {
            return {{kFactor.name, 2}, {kInput.name, to_seconds(scaled(step, factor - 1))}};
          },
          .hits_all_ranks = true};
}

}  // namespace faultline
