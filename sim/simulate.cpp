#include "faultline/sim/simulate.hpp"

#include "faultline/core/error.hpp"
#include "faultline/faults/simulated_numerics.hpp"
#include "faultline/sim/simulation.hpp"

namespace faultline::sim {
namespace {

/// Until the end of the run, or until the supervisor steps in. `origin` is the simulation's time 0 in the run.
std::optional<Intervention> run(Simulation& simulation, const SimulationSettings& settings, Duration origin,
                                SimulatedNumerics* numerics, TelemetrySink& sink) {
  Delivery delivery(settings.telemetry, settings.seed, sink);
  const Duration period = settings.telemetry.period;
  for (Duration now = origin + period; now <= settings.duration; now += period) {
    simulation.report_at(now - origin, [&](const Report& report) {
      if (numerics == nullptr) return delivery.receive(report, now);
      Report fuller = report;
      fuller.numerics = numerics->read(report, now - origin);
      delivery.receive(settings.telemetry.profile == ProbeProfile::kNcclPlugin ? report : fuller, now);
    });
    if (simulation.now() < now - origin) return std::nullopt;
    delivery.tick(now);
    if (settings.supervisor == nullptr) continue;
    if (std::optional<Intervention> intervention = settings.supervisor->decide(now)) return intervention;
  }
  simulation.run_until(settings.duration - origin);
  return std::nullopt;
}

void keep_dumps_if_hung(Simulation& simulation, const Job& job, const Timeline& timeline,
                        const SimulationSettings& settings) {
  auto ranks = simulation.dumps_if_still_for(kPeriodsOfAHang * settings.telemetry.period);
  if (ranks.empty()) return;
  *settings.dumps = {job.manifest(settings.telemetry.period), std::move(ranks)};
  for (const Rank rank : timeline.victims()) {
    Condition condition = timeline.condition(rank, simulation.now());
    condition.raises = simulation.has_failed(rank);
    condition.mismatch = false;
    const bool has_dead_port = std::ranges::count(condition.ports, 0, &PortCondition::share) > 0;
    if (settings.ending != nullptr && job.has(rank) && (condition.disturbs_calls() || has_dead_port))
      settings.ending->conditions[rank] = condition;
  }
}

}  // namespace

StepStatistics simulate(const Job& job, Timeline& timeline, const SimulationSettings& settings,
                        TelemetrySink& sink) {
  std::vector<Step> log;
  const Job* current = &job;
  for (Duration origin{};;) {
    auto simulation = settings.fidelity == Fidelity::kFlow
                          ? make_flow_simulation(*current, timeline, settings, settings.duration - origin)
                          : make_step_simulation(*current, timeline, settings);
    std::optional<SimulatedNumerics> numerics;
    if (SimulatedNumerics::is_needed(timeline)) numerics.emplace(timeline, job.rank_count(), settings.first_copy);
    const std::optional<Intervention> intervention =
        run(*simulation, settings, origin, numerics ? &*numerics : nullptr, sink);
    if (settings.dumps != nullptr && simulation->now() > 0s)
      keep_dumps_if_hung(*simulation, *current, timeline, settings);
    std::vector<Step> steps = simulation->steps();
    for (Step& step : steps) {
      log.push_back({origin + step.end, step.time, step.checkpoint});
      const Duration saved_at = std::min(step.end + step.checkpoint, simulation->now());
      if (step.checkpoint > 0s && !timeline.try_to_save(saved_at)) step.checkpoint = 0s;
      step.end += origin;
    }
    if (!intervention) break;

    const Duration now = origin + simulation->now();
    simulation.reset();
    settings.supervisor->halt(steps, now);
    timeline.cure(*intervention, now);
    origin = now + intervention->wait + intervention->reconfiguration;
    if (origin >= settings.duration) break;
    timeline.set_origin(origin);
    current = &settings.supervisor->resume(origin);
  }
  return statistics_of(std::move(log));
}

TimedSteps simulate_steps(const Job& job, Timeline& timeline, std::uint64_t count) {
  constexpr Duration kYear = 24h * 365;
  engine::Engine engine(job, timeline, {.end = kYear, .most_steps = count});
  engine.run_until(engine::time_of(kYear));
  if (engine.steps().size() < std::min<std::uint64_t>(count, 2))
    throw InputError("a step takes months; use a smaller one");
  return {statistics_of(engine.steps()), engine.account()};
}

}  // namespace faultline::sim
