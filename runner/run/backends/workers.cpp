#include "faultline/runner/run/backends/workers.hpp"

#include "faultline/runner/run/backends/described_job.hpp"

namespace faultline {
namespace {

/// A real recovery always has weights to keep.
int train_steps_of(const Scenario& scenario) {
  const int given = scenario.workload.train_steps;
  return scenario.recovery && given == 0 ? std::numeric_limits<int>::max() : given;
}

class WorkerBackend final : public DescribedJobBackend {
 public:
  WorkerBackend(const Scenario& to_run, const RunOptions& how, real::EngineKind engine, std::string provenance)
      : DescribedJobBackend(to_run, how, train_steps_of(to_run)),
        engine_(engine),
        provenance_(std::move(provenance)) {
    real::admit(job().job(), to_run.faults, engine, to_run.recovery.has_value());
    if (job().job().noise.has_network_noise() && how.on_warning)
      how.on_warning("noise.network is only simulated; real processes have their own");
  }

  bool follow() override {
    if (!real::is_follower()) return false;
    real::follow(job(), Timeline(scenario().faults, scenario().cluster, scenario().seed), settings(nullptr));
    return true;
  }

 private:
  real::ExecutionSettings settings(Supervisor* supervisor) const {
    return {engine_,         scenario().duration,     scenario().telemetry,
            scenario().seed, options().flight_folder, supervisor};
  }

  RunOutcome execute(Timeline& timeline, TelemetryFanout& fanout, Supervisor* supervisor) override {
    const real::Outcome outcome = real::execute(job(), timeline, settings(supervisor), fanout);
    return {.provenance = provenance_,
            .duration = outcome.ran,
            .steps = outcome.steps,
            .interrupted = outcome.interrupted,
            .backend_failure = outcome.failure,
            .workers = {outcome.wrong_results, outcome.weights}};
  }

  real::EngineKind engine_;
  std::string provenance_;
};

}  // namespace

std::unique_ptr<Backend> make_worker_backend(const Scenario& scenario, const RunOptions& options,
                                             real::EngineKind engine, std::string provenance) {
  return std::make_unique<WorkerBackend>(scenario, options, engine, std::move(provenance));
}

}  // namespace faultline
