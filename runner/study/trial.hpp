#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/study/rehearsed.hpp"

namespace faultline {

/// Where time goes that is not training which survives.
enum class Loss { kCheckpoint, kRollback, kDetection, kRestart, kReconfiguration, kWaiting, kSlowdown, kDegraded };
constexpr auto names_of(Loss) {
  return name_list("checkpoint", "rollback", "detection", "restart", "reconfiguration", "waiting", "slowdown",
                   "degraded");
}

/// Times are in seconds, and add up to the horizon.
struct Trial {
  double useful = 0;
  std::array<double, names_of(Loss{}).size()> lost{};
  int recoveries = 0;
  int most_spares_in_use = 0;
};

/// One trial of the scenario's study, through these failures.
Trial run_trial(const Scenario& scenario, const Rehearsed& rehearsed, const std::vector<Failure>& failures);

}  // namespace faultline
