#include "faultline/experiment/run.hpp"

namespace faultline {
namespace {

std::vector<Ranks> suspects_of(const RunResult& result) {
  std::vector<Ranks> suspects(result.injected.size());
  std::ranges::transform(result.injected, suspects.begin(), &Injected::ranks);
  if (result.detectors.empty()) return suspects;
  for (const Diagnosis& diagnosis : result.detectors.front().diagnoses) suspects.push_back(diagnosis.ranks);
  return suspects;
}

}  // namespace

RunResult run_scenario(const Scenario& scenario, const RunOptions& options, Backend& backend) {
  Chronicler chronicler;
  Panel panel({scenario.detectors, scenario.telemetry, options.record_to, options.on_progress,
               options.keeps_chronicle ? &chronicler : nullptr});
  Timeline timeline(scenario.faults, scenario.cluster);
  RunResult result{backend.run(timeline, panel)};
  panel.adjourn();

  const BackendKind& kind = backend_kind(scenario, options);
  result.scenario = scenario.name;
  result.backend = kind.name;
  result.seed = scenario.seed;
  result.recording_failure = panel.recording_failure();
  result.injected = timeline.injected();
  result.is_judged = scenario.expect.has_value();
  for (std::size_t i = 0; i < scenario.detectors.size(); ++i) {
    const std::vector<Diagnosis> diagnoses = panel.diagnoses(i);
    result.detectors.push_back({scenario.detectors[i].name, diagnoses, score(diagnoses, result.injected)});
  }
  if (scenario.expect)
    result.failures = unmet(*scenario.expect, result.detectors.front().diagnoses, result.injected);
  if (result.interrupted && kind.is_simulated)
    result.failures.insert(result.failures.begin(),
                           "the run was interrupted after " + approximately(result.duration));
  if (options.keeps_chronicle) result.chronicle = chronicler.finish(result.duration, suspects_of(result));
  return result;
}

RunResult run_scenario(const Scenario& scenario, const RunOptions& options) {
  return run_scenario(scenario, options, *backend_kind(scenario, options).make(scenario, options));
}

}  // namespace faultline
