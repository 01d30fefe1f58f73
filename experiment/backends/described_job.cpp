#include "faultline/experiment/backends/described_job.hpp"

#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/core/workload/transformer.hpp"

namespace faultline {
namespace {

Workload workload_of(const Scenario& scenario, int train_steps) {
  if (!scenario.workload.is_described())
    throw InputError(
        "this workload is only a command, which runs on --backend torch; give it a model or a step to run it "
        "elsewhere");
  Workload workload = scenario.workload;
  workload.train_steps = train_steps;
  return workload;
}

}  // namespace

DescribedJobBackend::DescribedJobBackend(const Scenario& scenario, const RunOptions& options, int train_steps)
    : scenario_(scenario),
      options_(options),
      job_(scenario.cluster, workload_of(scenario, train_steps), scenario.communicator, scenario.seed) {}

RunOutcome DescribedJobBackend::run(Timeline& timeline, Panel& panel) {
  if (options_.on_warning) std::ranges::for_each(job_.warnings(), options_.on_warning);
  if (!options_.flight_folder.empty()) remove_flight_dumps(options_.flight_folder);
  panel.meet(job_, 0s);
  std::optional<Steward> steward;
  if (scenario_.recovery) {
    const auto detector =
        std::ranges::find(scenario_.detectors, scenario_.recovery->detector.name, &DetectorChoice::name);
    steward.emplace(job_, *scenario_.recovery, panel, detector - scenario_.detectors.begin());
  }

  RunOutcome outcome = execute(timeline, panel, steward ? &*steward : nullptr);
  outcome.ranks = job_.ranks();
  outcome.warnings = job_.warnings();
  if (const std::optional<Training>& training = scenario_.workload.training; training && outcome.steps.median)
    outcome.tflops_per_gpu =
        model_flops_per_step(*training) / to_seconds(*outcome.steps.median) / job_.ranks() / 1e12;
  if (steward) {
    outcome.recoveries = steward->recoveries();
    for (const Recovery& recovery : steward->recoveries()) outcome.steps.completed -= recovery.steps_lost;
  }
  return outcome;
}

}  // namespace faultline
