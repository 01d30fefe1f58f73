#include "faultline/core/interrupts.hpp"
#include "faultline/engine/probes.hpp"
#include "faultline/sim/simulation.hpp"

namespace faultline::sim {
namespace {

/// How many rows each cohort may add before the probes take them in. That bounds the history to some 200 MiB, or
/// in a large job to 6 KiB a rank.
std::size_t most_rows_of(const engine::Cohorts& cohorts) {
  constexpr std::size_t kOverheadInRanks = 100;
  const std::size_t ranks = cohorts.cohort_of.size();
  return std::clamp<std::size_t>(
      std::max<std::size_t>(8 << 20, 256 * ranks) / (ranks + kOverheadInRanks * cohorts.ranks.size()), 16, 4096);
}

class FlowSimulation final : public Simulation {
 public:
  FlowSimulation(const Job& job, Timeline& timeline, const SimulationSettings& settings, Duration end)
      : engine_(job, timeline,
                {.end = end,
                 .keeps_history = true,
                 .watched = {true, settings.telemetry.profile == ProbeProfile::kFull}}),
        probes_(job, engine_, settings.telemetry, settings.seed, settings.dumps != nullptr),
        most_rows_(most_rows_of(engine_.cohorts())) {}

  void run_until(Duration time) override { report_at(time, {}); }

  void report_at(Duration time, const std::function<void(const Report&)>& send) override {
    while (now_ < time && !Interrupts::have_come()) {
      now_ = engine::duration_of(engine_.run_until(engine::time_of(time), most_rows_));
      probes_.catch_up(engine::time_of(now_), now_ == time ? send : nullptr);
    }
  }

  Duration now() const override { return now_; }

  std::vector<Step> steps() const override {
    return {engine_.steps().begin(), std::ranges::upper_bound(engine_.steps(), now_, {}, &Step::end)};
  }

  FlightDumps::OfRanks dumps_if_still_for(Duration time) override { return probes_.dumps_if_still_for(time); }
  bool has_failed(Rank rank) const override { return probes_.has_failed(rank); }

 private:
  engine::Engine engine_;
  engine::Probes probes_;
  std::size_t most_rows_;
  Duration now_{};
};

}  // namespace

std::unique_ptr<Simulation> make_flow_simulation(const Job& job, Timeline& timeline,
                                                 const SimulationSettings& settings, Duration end) {
  return std::make_unique<FlowSimulation>(job, timeline, settings, end);
}

}  // namespace faultline::sim
