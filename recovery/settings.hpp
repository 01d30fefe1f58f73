#pragma once

#include "faultline/detectors/choice.hpp"
#include "faultline/recovery/policy.hpp"

namespace faultline {

/// A weight in bfloat16, and in float32 with the two moments of Adam.
constexpr double kStateBytesPerParameter = 14;

/// How soon a user's own stack has noticed each kind of failure in a drill; absent if it did not recover from it.
struct DrilledTimes {
  std::string path;
  std::optional<Duration> crash;
  std::optional<Duration> hang;
  std::optional<Duration> dead_link;
};

struct RecoverySettings {
  const Policy* policy = policies().data();
  DetectorChoice detector;
  std::optional<Duration>
      detection_time;  ///< in a study: a right diagnosis after this long, in the detector's place
  Duration restart_time = 10min;
  Duration reconfigure_time = 10s;
  Duration manual_time = 1h;          ///< in a study: people find what the detector did not
  std::optional<int> spares;          ///< nodes; unlimited if absent
  bool spares_first = false;          ///< for a policy that can go without them
  std::optional<Duration> repair;     ///< in a run
  SettingValues of_policies;          ///< of all of them, so that a study can sweep the policy
  double step_overhead = 0;           ///< in a study: by which the policy lengthens a healthy step
  double keep_below = 0;              ///< as a share of the step
  std::optional<DrilledTimes> drill;  ///< in a study, in the detector's place

  bool uses_detector() const { return !detection_time && !drill; }

  bool is_worth_acting_on(const Diagnosis& diagnosis) const {
    return calls_for_action(diagnosis) && diagnosis.step_cost.value_or(1) >= keep_below;
  }
};

}  // namespace faultline
