#include <fmt/core.h>

#include "faultline/runner/run/backends/described_job.hpp"
#include "faultline/sim/simulate.hpp"

namespace faultline {
namespace {

class SimBackend final : public DescribedJobBackend {
 public:
  /// Simulated ranks have no weights to train.
  SimBackend(const Scenario& to_run, const RunOptions& how) : DescribedJobBackend(to_run, how, 0) {}

 private:
  RunOutcome execute(Timeline& timeline, TelemetryFanout& fanout, Supervisor* supervisor) override {
    SimulatedOutcome simulated{.fidelity = options().fidelity, .ending = {scenario().seed}};
    const sim::SimulationSettings settings{
        .duration = scenario().duration,
        .fidelity = options().fidelity,
        .telemetry = scenario().telemetry,
        .seed = scenario().seed,
        .dumps = options().flight_folder.empty() ? nullptr : &simulated.dumps,
        .ending = &simulated.ending,
        .supervisor = supervisor,
        .first_copy = [this](Rank rank) { return job().workload().first_copy_of(rank); }};
    RunOutcome outcome{.provenance = fmt::format("simulated ({} fidelity)", name_of(settings.fidelity)),

                       .steps = sim::simulate(job().job(), timeline, settings, fanout)};
    outcome.interrupted = Interrupts::have_come();
    outcome.duration = outcome.interrupted ? fanout.last_tick() : settings.duration;
    outcome.simulated = std::move(simulated);
    return outcome;
  }
};

std::unique_ptr<Backend> make_sim_backend(const Scenario& scenario, const RunOptions& options) {
  return std::make_unique<SimBackend>(scenario, options);
}

}  // namespace

BackendKind sim_backend() { return {"sim", "a simulated cluster, of any size", make_sim_backend, true}; }

}  // namespace faultline
