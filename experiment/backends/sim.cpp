#include <fmt/core.h>

#include "faultline/experiment/backends/described_job.hpp"
#include "faultline/sim/huge_pages.hpp"
#include "faultline/sim/simulate.hpp"

namespace faultline {
namespace {

class SimBackend final : public DescribedJobBackend {
 public:
  /// Simulated ranks have no weights to train.
  SimBackend(const Scenario& to_run, const RunOptions& how) : DescribedJobBackend(to_run, how, 0) {}

 private:
  RunOutcome execute(Timeline& timeline, Panel& panel, Supervisor* supervisor) override {
    const sim::Settings settings{.duration = scenario().duration,
                                 .fidelity = options().fidelity,
                                 .telemetry = scenario().telemetry,
                                 .seed = scenario().seed,
                                 .flight_folder = options().flight_folder,
                                 .supervisor = supervisor,
                                 .interrupts = options().interrupts};
    RunOutcome outcome{.provenance = fmt::format("simulated ({} fidelity)", name_of(settings.fidelity)),
                       .fidelity = settings.fidelity,
                       .steps = sim::simulate(job(), timeline, settings, panel)};
    outcome.interrupted = settings.interrupts != nullptr && settings.interrupts->have_come();
    outcome.duration = outcome.interrupted ? panel.last_tick() : settings.duration;
    return outcome;
  }
};

}  // namespace

std::unique_ptr<Backend> make_sim_backend(const Scenario& scenario, const RunOptions& options) {
  sim::prefer_huge_pages(scenario.cluster.ranks());
  return std::make_unique<SimBackend>(scenario, options);
}

}  // namespace faultline
