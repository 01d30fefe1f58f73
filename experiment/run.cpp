#include "faultline/experiment/run.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/recording.hpp"
#include "faultline/sim/simulate.hpp"

namespace faultline {
namespace {

/// Everybody who listens to one run's telemetry.
class Audience final : public TelemetrySink {
 public:
  explicit Audience(std::function<void(Duration)> on_tick) : on_tick_(std::move(on_tick)) {}

  void add(TelemetrySink& sink) { sinks_.push_back(&sink); }

  void receive(const Report& report, Duration now) override {
    for (TelemetrySink* sink : sinks_) sink->receive(report, now);
  }

  void tick(Duration now) override {
    for (TelemetrySink* sink : sinks_) sink->tick(now);
    if (on_tick_) on_tick_(now);
  }

 private:
  std::vector<TelemetrySink*> sinks_;
  std::function<void(Duration)> on_tick_;
};

std::optional<double> tflops_per_gpu(const Scenario& scenario, const StepStatistics& steps) {
  if (!scenario.workload.training || !steps.median) return std::nullopt;
  return model_flops_per_step(*scenario.workload.training) / to_seconds(*steps.median) / scenario.cluster.ranks() /
         1e12;
}

}  // namespace

void require_backend(Backend backend) {
  if (backend != Backend::kSim) {
    throw BackendError(fmt::format("this release has no {} backend; use --backend sim", name_of(backend)));
  }
}

RunResult run_scenario(const Scenario& scenario, const RunOptions& options) {
  require_backend(options.backend);
  const Job job(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
  const Manifest manifest = job.manifest(scenario.telemetry.period);

  Audience audience(options.on_progress);
  std::optional<Recorder> recorder;
  if (options.record_to) audience.add(recorder.emplace(*options.record_to, manifest));
  std::vector<std::unique_ptr<Detector>> detectors;
  for (const DetectorChoice& choice : scenario.detectors) {
    audience.add(*detectors.emplace_back(choice.kind->make(manifest, choice.settings)));
  }

  Timeline timeline(scenario.faults, scenario.cluster);
  const StepStatistics steps = sim::simulate(
      job, timeline, {scenario.duration, options.fidelity, scenario.telemetry, scenario.seed}, audience);
  if (recorder) recorder->finish();

  RunResult result{.scenario = scenario.name,
                   .backend = options.backend,
                   .fidelity = options.fidelity,
                   .seed = scenario.seed,
                   .ranks = job.ranks(),
                   .duration = scenario.duration,
                   .steps = steps,
                   .tflops_per_gpu = tflops_per_gpu(scenario, steps),
                   .injected = timeline.injected(),
                   .is_judged = scenario.expect.has_value()};
  for (std::size_t i = 0; i < detectors.size(); ++i) {
    const std::vector<Diagnosis>& diagnoses = detectors[i]->diagnoses();
    result.detectors.push_back({scenario.detectors[i].kind->name, diagnoses, score(diagnoses, result.injected)});
  }
  if (scenario.expect)
    result.failures = unmet(*scenario.expect, result.detectors.front().diagnoses, result.injected);
  return result;
}

}  // namespace faultline
