#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind link_flap_fault() {
  static constexpr Setting kPeriod{
      .name = "period", .unit = Setting::Unit::kTime, .help = "From one outage to the next", .least = 1e-3};
  static constexpr Setting kDown{.name = "down",
                                 .unit = Setting::Unit::kTime,
                                 .help = "The outage at the start of each period",
                                 .least = 1e-6};
  return {.name = "link_flap",
          .meaning = "the link is down for a part of each period",
          .fault_class = FaultClass::kS2,
          .component = Component::kNic,
          .site = Site::kLink,
          .settings = {kPeriod, kDown, kLink, kSilent},
          .apply =
              [](const SettingValues& settings, Duration elapsed, Condition& condition) {
                if (elapsed % settings.time(kPeriod) < settings.time(kDown)) take_link_down(settings, condition);
              },
          .strength = {"share of the time that the link is down",
                       [](const SettingValues& settings) {
                         return ratio(settings.time(kDown), settings.time(kPeriod));
                       }},
          .slowed_by = [](double factor, Duration) -> SettingValues {
            return {{kPeriod.name, 2}, {kDown.name, to_seconds(scaled(2s, 1 - 1 / factor))}};
          },
          .cycle =
              [](const SettingValues& settings) {
                return FaultCycle{settings.time(kPeriod), settings.time(kDown)};
              },
          .objection = [](const SettingValues& settings) -> std::optional<FaultKind::Objection> {
            if (settings.time(kDown) < settings.time(kPeriod)) return std::nullopt;
            return FaultKind::Objection{kDown.name,
                                        "the link would never be up; use less than the period, or link_drop"};
          }};
}

}  // namespace faultline
