#include "faultline/core/interrupts.hpp"
#include "faultline/core/job/probe_profiles.hpp"
#include "faultline/sim/simulation.hpp"
#include "faultline/sim/step/injector.hpp"

namespace faultline::sim {
namespace {

std::vector<Probe> make_probes(const Job& job, const SimulationSettings& settings) {
  std::vector<Probe> probes;
  probes.reserve(job.rank_count());
  for (Rank rank = 0; rank < job.rank_count(); ++rank) {
    probes.push_back(make_probe(job, rank, settings.telemetry, settings.seed));
    if (settings.dumps != nullptr) probes.back().start_flight_recorder();
  }
  return probes;
}

/// Every rank has the interpreter and the probe that a real worker has, and all events come in the order of time.
class StepSimulation final : public Simulation {
 public:
  StepSimulation(const Job& job, Timeline& timeline, const SimulationSettings& settings)
      : period_(settings.telemetry.period),
        world_(job, make_probes(job, settings)),
        streams_(world_),
        ranks_(world_, streams_, timeline),
        injector_(world_, streams_, ranks_, timeline),
        has_said_goodbye_(job.rank_count()) {}

  void run_until(Duration time) override {
    TimerQueue& timers = world_.timers;
    while ((timers.next() == timers.now() || timers.now() < time) && !Interrupts::have_come()) {
      if (timers.next() > timers.now()) {
        world_.flows.advance_towards(std::min(timers.next(), time));
      } else {
        timers.ring_next();
        ranks_.advance_woken();
      }
    }
  }

  void report_at(Duration time, const std::function<void(const Report&)>& send) override {
    run_until(time);
    if (now() < time) return;
    streams_.for_each_open_op([&](Operation& operation) { operation.publish(time - period_); });
    injector_.publish_ports();
    for (Rank rank = 0; rank < world_.job.rank_count(); ++rank) {
      if (ranks_.is_dead(rank) || has_said_goodbye_[rank]) continue;
      has_said_goodbye_[rank] = has_failed(rank);
      send(world_.probes[rank].report(time));
      world_.probes[rank].begin_period();
    }
  }

  Duration now() const override { return world_.now(); }
  std::vector<Step> steps() const override { return ranks_.steps(); }
  bool has_failed(Rank rank) const override { return ranks_.state_of(rank).has_failed; }

  FlightDumps::OfRanks dumps_if_still_for(Duration time) override {
    const Ranks living =
        those_of(world_.job.members(), [&](Rank rank) { return !ranks_.is_dead(rank) && !has_failed(rank); });
    const auto is_still = [&](Rank rank) { return world_.probes[rank].has_stood_still(time, now()); };
    const auto waits = [&](Rank rank) { return world_.probes[rank].state().blocked_on != Report::kNotBlocked; };
    FlightDumps::OfRanks dumps;
    if (!std::ranges::all_of(living, is_still) || std::ranges::none_of(living, waits)) return dumps;
    for (const Rank rank : living)
      dumps.emplace_back(world_.probes[rank].full_report(now()), world_.probes[rank].take_flight_recorder());
    return dumps;
  }

 private:
  Duration period_;
  World world_;
  Streams streams_;
  SimulatedRanks ranks_;
  Injector injector_;
  std::vector<bool> has_said_goodbye_;
};

}  // namespace

std::unique_ptr<Simulation> make_step_simulation(const Job& job, Timeline& timeline,
                                                 const SimulationSettings& settings) {
  return std::make_unique<StepSimulation>(job, timeline, settings);
}

}  // namespace faultline::sim
