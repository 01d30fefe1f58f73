#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind packet_loss_fault() {
  // RoCE's go-back-N resends all that was in flight behind a lost packet. This many 4 KiB packets fill a round
  // trip of 10 us at 400 Gb/s.
  static constexpr double kPacketsInFlight = 122;
  static constexpr Setting kRate{.name = "rate",
                                 .unit = Setting::Unit::kPercentage,
                                 .help = "The share of packets that are lost",
                                 .most = 0.999,
                                 .why_above_least = "use more than 0%"};
  return {.name = "packet_loss",
          .meaning =
              "the NIC's link loses packets, and each loss resends the 122 in flight; 1% leaves 45% of the rate",
          .fault_class = FaultClass::kS2,
          .component = Component::kNic,
          .site = Site::kLink,
          .settings = {kRate},
          .apply =
              [](const SettingValues& settings, Duration, Condition& condition) {
                const double lost = settings.number(kRate);
                condition.port(Transport::kNic).share *= (1 - lost) / (1 + lost * (kPacketsInFlight - 1));
              },
          .strength = {"share of packets that are lost",
                       [](const SettingValues& settings) { return settings.number(kRate); }},
          .slowed_by = [](double factor, Duration) -> SettingValues {
            return {{kRate.name, (factor - 1) / (factor + kPacketsInFlight - 1)}};
          }};
}

}  // namespace faultline
