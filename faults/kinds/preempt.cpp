#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind preempt_fault() {
  static constexpr Setting kGrace{
      .name = "grace", .unit = Setting::Unit::kTime, .help = "From SIGTERM to SIGKILL", .fallback = 30};
  return {.name = "preempt",
          .meaning = "the process gets SIGTERM, and is killed after grace; all ranks, unless it has a target",
          .fault_class = FaultClass::kH3,
          .component = Component::kHost,
          .site = Site::kCrash,
          .settings = {kGrace},
          .apply =
              [](const SettingValues& settings, Duration elapsed, Condition& condition) {
                condition.is_preempted = true;
                condition.dead = condition.dead || elapsed >= settings.time(kGrace);
              },
          .delay = [](const SettingValues& settings) { return settings.time(kGrace); },
          .needs_no_target = true,
          .happens_once = true};
}

}  // namespace faultline
