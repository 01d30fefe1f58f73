#include "faultline/runner/run/backends/described_job.hpp"

namespace faultline {
namespace {

Workload workload_of(const Scenario& scenario, int train_steps) {
  if (!scenario.workload.is_described())
    throw InputError(
        "this workload is only a command, which runs on --backend torch; give it a model or a step to run it "
        "elsewhere");
  if (scenario.workload.traced && train_steps > 0)
    throw InputError("a trace has no weights to train; remove train_steps and recovery");
  Workload workload = scenario.workload;
  workload.train_steps = train_steps;
  return workload;
}

}  // namespace

DescribedJobBackend::DescribedJobBackend(const Scenario& scenario, const RunOptions& options, int train_steps)
    : scenario_(scenario),
      options_(options),
      job_(scenario.cluster, workload_of(scenario, train_steps), scenario.communicator, scenario.seed) {}

RunOutcome DescribedJobBackend::run(Timeline& timeline, TelemetryFanout& fanout) {
  std::vector<std::string> warnings = job_.warnings();
  if (options_.on_warning) std::ranges::for_each(warnings, options_.on_warning);
  fanout.start_epoch(job_.job(), 0s);
  std::optional<RecoveryController> controller;
  if (scenario_.recovery) {
    const auto detector =
        std::ranges::find(scenario_.detectors, scenario_.recovery->detector.name, &DetectorChoice::name);
    const std::size_t number = detector - scenario_.detectors.begin();
    controller.emplace(
        job_, *scenario_.recovery,
        DetectorLink{[&fanout, number]() -> const std::vector<Diagnosis>& { return fanout.current(number); },
                     [&] { fanout.end_epoch(); },
                     [&](const Job& job, Duration now) { fanout.start_epoch(job, now); }});
  }

  RunOutcome outcome = execute(timeline, fanout, controller ? &*controller : nullptr);
  outcome.ranks = job_.job().rank_count();
  outcome.warnings = std::move(warnings);
  if (outcome.steps.median) outcome.throughput = throughput_of(job_, *outcome.steps.median);
  outcome.memory = job_.memory();
  if (controller) {
    outcome.recoveries = controller->recoveries();
    for (const Recovery& recovery : controller->recoveries()) outcome.steps.completed -= recovery.steps_lost;
  }
  return outcome;
}

}  // namespace faultline
