#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind stall_fault() {
  static constexpr Setting kSpins{.name = "spins",
                                  .unit = Setting::Unit::kFlag,
                                  .help = "In a PyTorch job, the rank is in a busy loop and not asleep",
                                  .fallback = 0};
  return {.name = "stall",
          .meaning = "the rank stops before its next call, and its probe lives on",
          .fault_class = FaultClass::kH1,
          .component = Component::kHost,
          .site = Site::kStall,
          .settings = {kSpins, kStallsAt},
          .apply = [](const SettingValues& settings, Duration, Condition& condition) {
            condition.stalled = true;
            condition.spins = settings.flag(kSpins);
          }};
}

}  // namespace faultline
