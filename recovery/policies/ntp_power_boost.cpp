#include "faultline/recovery/policy.hpp"

namespace faultline {

Policy ntp_policy();  // NOLINT(readability-redundant-declaration): only where a batch has both files

Policy ntp_power_boost_policy() {
  static constexpr Setting kRackPower{
      .name = "rack_power",
      .unit = Setting::Unit::kPercentage,
      .help =
          "The most that an NVLink domain may draw, over the sum of its GPUs' TDP. By default 100% plus the "
          "cluster's power_headroom",
      .fallback_in = [](const Cluster& cluster) { return 1 + cluster.power_headroom; },
      .least = 1,
      .most = 2};
  static constexpr Setting kExponent{.name = "power_exponent",
                                     .help = "A GPU's speed goes as this power of its power",
                                     .fallback = 0.5,
                                     .most = 1};
  static const Policy kPlain = ntp_policy();
  Policy policy = kPlain;
  policy.name = "ntp_power_boost";
  policy.meaning = "ntp, with more power for the group's other GPUs";
  policy.settings = {kRackPower, kExponent};
  policy.losses = [](const MissingHardware& missing, const SettingValues& settings) {
    Losses losses = kPlain.losses(missing, settings);
    losses.boost = {1 + missing.cluster.power_headroom, settings.number(kRackPower), missing.cluster.nvlink_domain,
                    settings.number(kExponent)};
    return losses;
  };
  policy.warning = [](const Cluster& cluster) -> std::string_view {
    return cluster.power_headroom == 0 ? "cluster.power_headroom is 0%, so ntp_power_boost is the same as ntp"
                                       : "";
  };
  return policy;
}

}  // namespace faultline
