#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/study/rehearsed.hpp"

namespace faultline {

/// Where time goes that is not training which survives.
enum class Loss {
  kCheckpoint,
  kRollback,
  kDetection,
  kRestart,
  kReconfiguration,
  kWaiting,
  kSlowdown,
  kDegraded,
  kOverhead
};
constexpr auto names_of(Loss) {
  return name_list("checkpoint", "rollback", "detection", "restart", "reconfiguration", "waiting", "slowdown",
                   "degraded", "overhead");
}

/// Times are in seconds, and add up to its length.
struct Trial {
  double length = 0;
  int failures = 0;
  double useful = 0;
  std::array<double, names_of(Loss{}).size()> lost{};
  int recoveries = 0;
  int most_spares_in_use = 0;
  int false_alarms = 0;
  int wrong_drains = 0;  ///< of healthy nodes, after a false alarm or a wrong diagnosis
};

/// One trial of the scenario's study, through these failures. One without a kind is a false alarm. It ends before
/// the horizon if the job has then done `goal` seconds of a healthy job's work.
Trial run_trial(const Scenario& scenario, const Rehearsed& rehearsed, const std::vector<Failure>& failures,
                double goal = HUGE_VAL);

}  // namespace faultline
