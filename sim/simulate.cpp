#include "faultline/sim/simulate.hpp"

#include "faultline/core/error.hpp"
#include "faultline/core/interrupts.hpp"
#include "faultline/core/job/probe_profiles.hpp"
#include "faultline/sim/injector.hpp"
#include "faultline/sim/steady/steady_steps.hpp"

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

class Simulation {
 public:
  Simulation(const Job& job, Timeline& timeline, const SimulationSettings& settings, TelemetrySink& sink,
             Duration origin)
      : settings_(settings),
        origin_(origin),
        world_(job, settings.fidelity, make_probes(job, settings)),
        streams_(world_),
        ranks_(world_, streams_, timeline),
        injector_(world_, streams_, ranks_, timeline),
        delivery_(settings.telemetry, settings.seed, sink),
        has_said_goodbye_(job.rank_count()) {
    if (has_shortcut(Shortcuts::kSteadySteps))
      steady_.emplace(world_, streams_, ranks_, timeline, settings.telemetry.period);
  }

  /// Until the end of the run, or until the supervisor steps in.
  std::optional<Intervention> run() {
    const Duration period = settings_.telemetry.period;
    const Duration end = settings_.duration - origin_;
    std::optional<Intervention> intervention;
    for (Duration report = period; report <= end && !intervention && !is_over(); report += period) {
      run_until(report);
      if (Interrupts::have_come()) break;
      send_reports();
      if (settings_.supervisor != nullptr) intervention = settings_.supervisor->decide(now());
    }
    if (!intervention) run_until(end);
    if (settings_.dumps != nullptr) keep_dumps_if_hung();
    return intervention;
  }

  /// On the run's clock, as are the steps.
  Duration now() const { return origin_ + world_.now(); }

  std::vector<Step> steps() const {
    std::vector<Step> steps = ranks_.steps();
    for (Step& step : steps) step.end += origin_;
    return steps;
  }

 private:
  bool has_shortcut(Shortcuts shortcut) const {
    return settings_.fidelity == Fidelity::kFlow && settings_.shortcuts >= shortcut;
  }

  bool is_over() const {
    return Interrupts::have_come() || (settings_.most_steps && ranks_.steps().size() >= *settings_.most_steps);
  }

  void keep_dumps_if_hung() {
    Ranks living = world_.job.members();
    std::erase_if(living, [&](Rank rank) { return ranks_.is_dead(rank) || ranks_.state_of(rank).has_failed; });
    const auto is_still = [&](Rank rank) {
      if (steady_) steady_->catch_up(rank);
      return world_.probes[rank].has_stood_still(kPeriodsOfAHang * settings_.telemetry.period, world_.now());
    };
    const auto waits = [&](Rank rank) {
      return world_.probes[rank].full_report(world_.now()).blocked_on != Report::kNotBlocked;
    };
    if (!std::ranges::all_of(living, is_still) || std::ranges::none_of(living, waits)) return;
    *settings_.dumps = {world_.job.manifest(settings_.telemetry.period)};
    for (const Rank rank : world_.job.members()) {
      Condition condition = ranks_.state_of(rank).condition;
      condition.raises = ranks_.state_of(rank).has_failed;
      const bool has_dead_port = std::ranges::count(condition.ports, 0, &PortCondition::share) > 0;
      if (settings_.ending != nullptr && (condition.disturbs_calls() || has_dead_port))
        settings_.ending->conditions[rank] = condition;
    }
    for (const Rank rank : living) {
      Probe& probe = world_.probes[rank];
      settings_.dumps->ranks.emplace_back(probe.full_report(world_.now()), probe.take_flight_recorder());
    }
  }

  void run_until(Duration end) {
    if (has_shortcut(Shortcuts::kOwnClocks)) world_.next_report = end;
    TimerQueue& timers = world_.timers;
    while ((timers.next() == timers.now() || timers.now() < end) && !is_over()) {
      if (timers.next() > timers.now()) {
        world_.flows.advance_towards(std::min(timers.next(), end));
      } else {
        timers.ring_next();
        ranks_.advance_woken();
      }
    }
  }

  void send_reports() {
    const Duration now = world_.now();
    streams_.publish(now - settings_.telemetry.period);
    ranks_.advance_woken();
    injector_.publish_ports();
    for (Rank rank = 0; rank < world_.job.rank_count(); ++rank) {
      prefetch_reports_after(rank, world_.job.rank_count(),
                             [&](Rank later) -> const Report& { return world_.probes[later].state(); });
      if (ranks_.is_dead(rank) || has_said_goodbye_[rank]) continue;
      has_said_goodbye_[rank] = ranks_.state_of(rank).has_failed;
      if (steady_) steady_->catch_up(rank);
      delivery_.receive(world_.probes[rank].report(now), origin_ + now);
      world_.probes[rank].begin_period();
    }
    delivery_.tick(origin_ + now);
  }

  SimulationSettings settings_;
  Duration origin_;
  World world_;
  Streams streams_;
  SimulatedRanks ranks_;
  Injector injector_;
  Delivery delivery_;
  std::vector<bool> has_said_goodbye_;
  std::optional<SteadySteps> steady_;
};

}  // namespace

StepStatistics simulate(const Job& job, Timeline& timeline, const SimulationSettings& settings,
                        TelemetrySink& sink) {
  std::vector<Step> log;
  const Job* current = &job;
  for (Duration origin{};;) {
    auto simulation = std::make_unique<Simulation>(*current, timeline, settings, sink, origin);
    const std::optional<Intervention> intervention = simulation->run();
    const std::vector<Step> steps = simulation->steps();
    log.insert(log.end(), steps.begin(), steps.end());
    if (!intervention) break;

    const Duration now = simulation->now();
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

StepStatistics simulate_steps(const Job& job, Timeline& timeline, std::uint64_t seed, std::uint64_t count) {
  struct Nobody final : TelemetrySink {
    void receive(const Report& /*report*/, Duration /*now*/) override {}
    void tick(Duration /*now*/) override {}
  } nobody;
  StepStatistics steps =
      simulate(job, timeline,
               {.duration = 24h * 365, .telemetry = {.period = 1h}, .seed = seed, .most_steps = count}, nobody);
  if (steps.log.size() < 2) throw InputError("a step takes months; use a smaller one");
  return steps;
}

}  // namespace faultline::sim
