#include "faultline/runner/run/fault_times.hpp"

#include "faultline/faults/common_settings.hpp"

namespace faultline {
namespace {

/// kNever if the run does not get there.
Duration time_in(const RunOutcome& run, const Fault& fault) {
  if (fault.step == 0 && !activity_of(fault)) return 0s;
  std::int64_t done = 0;
  Duration before{};
  for (const Step& step : run.steps.log) {
    for (const Recovery& recovery : run.recoveries.value_or(std::vector<Recovery>{})) {
      if (recovery.at >= before && recovery.at < step.end) done -= static_cast<std::int64_t>(recovery.steps_lost);
    }
    before = step.end;
    if (++done < fault.step.value_or(0) || step.end < fault.at) continue;
    if (!activity_of(fault)) return step.end + step.checkpoint + 1ns;
    if (step.checkpoint > 0s) return step.end + step.checkpoint / 2;
  }
  return kNever;
}

}  // namespace

std::vector<Fault> timed_faults(const Scenario& scenario, sim::Fidelity fidelity) {
  if (std::ranges::none_of(scenario.faults, waits_for_job)) return scenario.faults;
  Scenario trial = scenario;
  trial.detectors.clear();
  if (scenario.recovery) trial.detectors = {scenario.recovery->detector};
  const RunOptions options{.backend = "sim", .fidelity = fidelity};
  while (std::ranges::any_of(trial.faults, waits_for_job)) {
    Timeline timeline(trial.faults, trial.cluster, trial.seed);
    TelemetryFanout fanout({trial.detectors, trial.telemetry});
    const RunOutcome run = backend_kind(trial, options).make(trial, options)->run(timeline, fanout);
    const auto time_of = [&](const Fault& fault) { return waits_for_job(fault) ? time_in(run, fault) : kNever; };
    Fault& first = *std::ranges::min_element(trial.faults, {}, time_of);
    if (time_of(first) == kNever) break;
    first.at = time_of(first);
    first.step.reset();
    first.during.reset();
    if (activity_of(first)) first.settings.set(kStallsAt.name, 0);
  }
  return trial.faults;
}

}  // namespace faultline
