// A study cannot simulate weeks of messages. So it first rehearses: short simulations of a smaller copy of the job
// give its step time, what each kind of slow fault costs, and how soon and how well the detector finds each kind.
#include "faultline/runner/study/rehearsal.hpp"

#include <fmt/core.h>

#include "faultline/config/write.hpp"
#include "faultline/core/error.hpp"
#include "faultline/recovery/node_pool.hpp"
#include "faultline/runner/analysis/telemetry_fanout.hpp"
#include "faultline/runner/estimate/step_range.hpp"
#include "faultline/sim/simulate.hpp"
#include "faultline/support/intervals.hpp"
#include "faultline/workloads/described_job.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline {
namespace {

// Enough peers for a detector to compare a rank with.
constexpr int kRanksForDetection = 64;
constexpr int kReplicasForDetection = 4;

constexpr std::int64_t kFewestTimedSteps = 3;
// Steps that differ only by jitter are nearly alike.
constexpr std::int64_t kQuietTimedSteps = 8;
constexpr std::int64_t kMostTimedSteps = 4096;
// Of all ranks and steps together, which takes a second or two.
constexpr std::int64_t kTimedInstructions = 30'000'000;
constexpr int kMostSlowPlaces = 8;

// A healthy job is first screened for alarms that would drain a node. Only if there is one does it run on, and
// only alarms that then keep coming are a rate.
constexpr Duration kScreening = 10min;
constexpr Duration kLongestHealthyRun = 3h;
constexpr int kFewestAlarmsForRate = 5;
constexpr int kEnoughAlarms = 20;

// Long enough for several periods of a fault that comes and goes.
constexpr Duration kTimeUnderSlowFault = 10s;

bool can_shrink_to(const Scenario& scenario, std::int64_t replicas) {
  const Cluster& cluster = scenario.cluster;
  const Layout& layout = scenario.workload.layout;
  const std::optional<Training>& training = scenario.workload.training;
  const auto divides = [&](const Pool& pool) {
    return pool.nodes * replicas % layout.dp == 0 &&
           (&pool == &cluster.pools.back() ||
            pool.nodes * replicas / layout.dp * cluster.gpus_per_node % cluster.nvlink_domain == 0);
  };
  const std::optional<TracedJob>& traced = scenario.workload.traced;
  return replicas % (traced ? std::ssize(traced->trace->ranks) : layout.coupled_replicas()) == 0 &&
         std::ranges::all_of(cluster.pools, divides) &&
         (!training || training->global_batch / training->micro_batch * replicas % layout.dp == 0);
}

/// The mean time of the steps after the first, and its standard error: of as many as the job's noise needs and
/// its size allows, and of at least `fewest`.
const Json* time_steps(Scenario scenario, const Losses& losses, ResultCache& cache,
                       std::int64_t fewest = kFewestTimedSteps) {
  scenario.duration = 24h * 365;
  scenario.telemetry = {.period = 1h};
  const std::string key =
      fmt::format("mean step {} {} {} {}", fewest, losses.gpus.size(),
                  losses.boost.speedup(std::max(scenario.workload.layout.tp - 1, 1), scenario.workload.layout.tp),
                  identity_of(scenario));
  return cache.ask(key, "timing the job's step", [=] {
    const DescribedJob described(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed,
                                 losses);
    const Job& job = described.job();
    const NoiseSettings& noise = scenario.workload.noise;
    const bool is_quiet = !noise.gc_pause && !noise.lone_work && !scenario.workload.traced &&
                          noise.sequence_imbalance + noise.expert_imbalance + noise.network == 0;
    const std::int64_t affordable =
        kTimedInstructions / job.rank_count() / (std::ssize(job.programs.front()) + 16);
    const std::int64_t steps =
        std::max(std::min(affordable, is_quiet ? kQuietTimedSteps : kMostTimedSteps), fewest);
    Timeline timeline(scenario.faults, scenario.cluster, scenario.seed);
    const sim::TimedSteps timed = sim::simulate_steps(job, timeline, steps + 1);
    const std::vector<Step>& log = timed.log;
    std::vector<double> times;
    for (std::size_t i = 1; i < log.size(); ++i) times.push_back(to_seconds(log[i].end - log[i - 1].end));
    const Estimate mean = mean_of(times);
    Duration in_calls{};
    for (const auto& [group, time] : timed.account.waits) in_calls += time;
    return Json{{"step_s", mean.value},
                {"error", (mean.high / mean.value - 1) / 2},
                {"in_calls", ratio(in_calls, log.back().end)}};
  });
}

Duration duration_in(const Json& json) { return from_seconds(json.at("step_s")); }

/// Pauses come by the clock, so two jobs of different speed would meet other ones, and their ratio would be noise.
Scenario without_pauses(Scenario scenario) {
  scenario.workload.noise.gc_pause.reset();
  return scenario;
}

Fault fault_of(const FaultKind& kind, Rank rank, Duration at, double factor, Duration step) {
  return {.kind = &kind,
          .target = {.ranks = {rank}},
          .at = at,
          .settings = kind.slowed_by != nullptr ? kind.slowed_by(factor, step) : SettingValues{}};
}

/// Ends a run once `is_over` holds for the first detector's diagnoses.
class Stopper final : public Supervisor {
 public:
  using Condition = std::function<bool(const std::vector<Diagnosis>&, Duration now)>;

  Stopper(const TelemetryFanout& fanout, Condition is_over) : fanout_(fanout), is_over_(std::move(is_over)) {}

  std::optional<Intervention> decide(Duration now) override {
    has_stopped_ = has_stopped_ || is_over_(fanout_.current(0), now);
    return has_stopped_ ? std::optional(Intervention{.wait = kNever}) : std::nullopt;
  }
  std::uint64_t halt(const std::vector<Step>& steps, Duration /*now*/) override { return steps.size(); }
  const Job& resume(Duration /*now*/) override { throw std::logic_error("a stopped run does not resume"); }

 private:
  const TelemetryFanout& fanout_;
  Condition is_over_;
  bool has_stopped_ = false;
};

std::vector<Injected> simulate_until(const Scenario& scenario, const Stopper::Condition& is_over) {
  const DescribedJob described(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
  Timeline timeline(scenario.faults, scenario.cluster, scenario.seed);
  TelemetryFanout fanout({scenario.detectors, scenario.telemetry});
  fanout.start_epoch(described.job(), 0s);
  Stopper stopper(fanout, is_over);
  sim::simulate(described.job(), timeline,
                {.duration = scenario.duration,
                 .telemetry = scenario.telemetry,
                 .seed = scenario.seed,
                 .supervisor = &stopper},
                fanout);
  return timeline.injected();
}

/// Until the first diagnosis that a policy would act on.
Json watch_fault(const Scenario& scenario) {
  const Fault& fault = scenario.faults.front();
  std::optional<Diagnosis> seen;
  const auto has_seen = [&](const std::vector<Diagnosis>& diagnoses, Duration now) {
    for (const Diagnosis& diagnosis : diagnoses) {
      if (!calls_for_action(diagnosis) || diagnosis.at < fault.at) continue;
      if (!seen) seen = diagnosis;
      seen->at = now;
      seen->ranks = united(seen->ranks, diagnosis.ranks);
    }
    return seen.has_value();
  };
  const std::optional<Duration> effect = simulate_until(scenario, has_seen).front().first_effect;
  Json json{{"has_effect", effect.has_value()}};
  if (!seen || !effect) return json;
  const Suspicion suspicion = suspicion_of(seen->fault_class, seen->component, seen->ranks);
  const Rank culprit = fault.target.ranks.front();
  std::set<int> others;
  for (const Rank rank : suspicion.ranks) others.insert(scenario.cluster.node_of(rank));
  const bool names_its_node = others.erase(scenario.cluster.node_of(culprit)) > 0;
  json.update(
      {{"latency", std::max(seen->at - *effect, Duration{}).count()},
       {"blame", static_cast<int>(suspicion.blame)},
       {"says_slow", suspicion.is_slow},
       {"names_culprit", suspicion.blame == Blame::kNode ? names_its_node : contains(suspicion.ranks, culprit)},
       {"other_nodes", others.size()}});
  return json;
}

std::optional<Detection> rehearse_detection(Scenario small, const StudySettings& study, const FaultKind& kind,
                                            int number, Duration step, ResultCache& cache) {
  const RandomStream random(small.seed, RandomSource::kFailures);
  const DetectorSettings& detector = study.recovery.detector.settings;
  const Duration period = small.telemetry.period;
  const Duration at =
      std::max({3 * step, 10 * period, Duration{10s}}) + scaled(std::max(step, period), random.uniform(number, 0));
  const Duration for_a_hang =
      (detector.hang_after > 0s ? detector.hang_after : 10min) + 12 * detector.round_time + 2min;
  const Duration for_slowness = std::max({12 * step, 4 * detector.window, Duration{2min}});
  small.faults = {fault_of(kind, static_cast<Rank>(random.uniform(number, 1) * small.cluster.ranks()), at,
                           study.failures.slow_factor, step)};
  small.duration =
      at + (is_slow(kind) ? for_slowness : for_a_hang) + 4 * step + 30 * period + small.telemetry.delay;
  small.detectors = {study.recovery.detector};
  const Json* json = cache.ask("diagnosis " + identity_of(small), fmt::format("rehearsing a {}", kind.name),
                               [=] { return watch_fault(small); });
  if (json == nullptr) return std::nullopt;
  if (!json->contains("latency")) return Detection{json->at("has_effect")};
  return Detection{true,
                   Duration{json->at("latency").get<std::int64_t>()},
                   static_cast<Blame>(json->at("blame").get<int>()),
                   json->at("says_slow"),
                   json->at("names_culprit"),
                   json->at("other_nodes")};
}

Json watch_health(const Scenario& scenario) {
  Rehearsed::Health health;
  int recurring = 0;
  simulate_until(scenario, [&](const std::vector<Diagnosis>& alarms, Duration now) {
    std::set<Duration> drains;  // alarms of one moment are one recovery
    for (const Diagnosis& alarm : alarms) {
      if (alarm.action == Action::kDrain && !alarm.ranks.empty()) drains.insert(alarm.first_at);
    }
    health = {now, static_cast<int>(alarms.size()), static_cast<int>(drains.size())};
    recurring = static_cast<int>(std::distance(drains.upper_bound(kScreening), drains.end()));
    return now >= kScreening && (drains.empty() || recurring >= kEnoughAlarms);
  });
  const double rate = recurring < kFewestAlarmsForRate
                          ? 0
                          : recurring * ratio(24'000h, health.length - kScreening) / scenario.cluster.nodes();
  return {{"length", health.length.count()}, {"alarms", health.alarms}, {"drains", health.drains}, {"rate", rate}};
}

const Json* rehearse_health(Scenario small, const DetectorChoice& detector, ResultCache& cache) {
  small.duration = kLongestHealthyRun;
  small.detectors = {detector};
  // A GPU that is always a little slow is drained once at most, so its alarms are no rate.
  small.workload.noise.gpu_spread = 0;
  return cache.ask("false alarms " + identity_of(small), "rehearsing a healthy job",
                   [=] { return watch_health(small); });
}

/// A stack's own timeouts never notice a slow rank.
Detection given_detection(const RecoverySettings& recovery, const FaultKind& kind) {
  std::optional<Duration> time = recovery.detection_time;
  if (!time && !is_slow(kind)) {
    const DrilledTimes& drill = recovery.drill.value();
    time = kind.site == Site::kCrash ? drill.crash : (kind.site == Site::kLink ? drill.dead_link : drill.hang);
  }
  return time ? right_detection(kind, *time) : Detection{};
}

std::optional<Rehearsed::OfKind> rehearse_kind(const Scenario& small, const StudySettings& study,
                                               const FaultKind& kind, ResultCache& cache) {
  const bool is_given = !study.recovery.uses_detector();
  Rehearsed::OfKind rehearsed{&kind};
  if (is_given) rehearsed.detections = {given_detection(study.recovery, kind)};
  if (is_given && !is_slow(kind)) return rehearsed;
  const Json* healthy = time_steps(without_pauses(small), {}, cache);
  if (healthy == nullptr) return std::nullopt;
  const Duration step = duration_in(*healthy);

  bool is_complete = true;
  const int places = std::min(small.workload.layout.pp, kMostSlowPlaces);
  if (is_slow(kind)) rehearsed.slowdowns.resize(places);
  for (int place = 0; is_slow(kind) && place < places; ++place) {
    Scenario slowed = without_pauses(small);
    slowed.faults = {
        fault_of(kind, (place + 1) * small.cluster.ranks() / places - 1, 0s, study.failures.slow_factor, step)};
    const Json* slow = time_steps(
        slowed, {}, cache,
        kind.cycle != nullptr ? std::clamp<std::int64_t>(kTimeUnderSlowFault / step, kFewestTimedSteps, 5000)
                              : kFewestTimedSteps);
    is_complete = is_complete && slow != nullptr;
    if (is_complete) rehearsed.slowdowns[place] = std::max(ratio(duration_in(*slow), step), 1.0);
  }
  for (int number = 0; !is_given && number < study.rehearsals; ++number) {
    const std::optional<Detection> detection = rehearse_detection(small, study, kind, number, step, cache);
    is_complete = is_complete && detection;
    if (detection) rehearsed.detections.push_back(*detection);
  }
  return is_complete ? std::optional(rehearsed) : std::nullopt;
}

}  // namespace

Scenario shrunk(const Scenario& scenario, int ranks, int replicas) {
  Scenario small{.seed = scenario.seed,
                 .cluster = scenario.cluster,
                 .workload = scenario.workload,
                 .communicator = scenario.communicator,
                 .telemetry = scenario.telemetry};
  Workload& workload = small.workload;
  workload.checkpoint.reset();
  workload.storage.reset();
  workload.has_checkpoints_in_memory = false;
  workload.train_steps = 0;
  small.cluster.power_headroom = 0;
  const int all = workload.layout.dp;
  const int fitting = ranks / (workload.layout.ranks() / all);
  std::int64_t kept = all;
  for (int fewer = all - 1; fewer >= replicas && kept > fitting; --fewer) {
    if (can_shrink_to(scenario, fewer)) kept = fewer;
  }
  for (Pool& pool : small.cluster.pools) pool.nodes = static_cast<int>(pool.nodes * kept / all);
  if (workload.training)
    workload.training->global_batch = static_cast<int>(workload.training->global_batch * kept / all);
  workload.layout.dp = static_cast<int>(kept);
  workload.layout.shard = std::min(workload.layout.shard, workload.layout.dp);
  return small;
}

std::string identity_of(const Scenario& scenario) {
  const std::optional<TracedJob>& traced = scenario.workload.traced;
  return to_json(scenario) + (traced ? Json(traced->trace->steps).dump() : "");
}

std::optional<Rehearsed> rehearse(const Scenario& scenario, ResultCache& cache) {
  const StudySettings& study = scenario.study.value();
  const Scenario timed = shrunk(scenario, study.rehearsal_ranks, 2);
  Rehearsed rehearsed{timed.cluster.ranks()};
  const Json* healthy = time_steps(timed, {}, cache);
  bool is_complete = healthy != nullptr;
  if (is_complete) {
    rehearsed.step = duration_in(*healthy);
    rehearsed.step_error = healthy->at("error");
    rehearsed.step_margin = step_margin(scenario, healthy->value("in_calls", 0.0));
  }
  if (study.recovery.policy->takes_single_gpus && timed.workload.layout.tp > 1) {
    const Losses one_gpu = study.recovery.policy->losses({scenario.cluster, scenario.workload.layout, {}, {0}},
                                                         study.recovery.of_policies);
    const Json* whole = time_steps(without_pauses(timed), {}, cache);
    const Json* resharding = time_steps(without_pauses(timed), one_gpu, cache);
    is_complete = is_complete && whole != nullptr && resharding != nullptr;
    if (is_complete)
      rehearsed.resharding_step =
          rehearsed.step + std::max(duration_in(*resharding) - duration_in(*whole), Duration{});
  }

  const Scenario small = shrunk(scenario, kRanksForDetection, kReplicasForDetection);
  rehearsed.false_alarms = study.false_alarms.value_or(0);
  if (!study.false_alarms && study.recovery.uses_detector()) {
    const Json* alarms = rehearse_health(small, study.recovery.detector, cache);
    is_complete = is_complete && alarms != nullptr;
    if (is_complete) {
      rehearsed.false_alarms = alarms->at("rate");
      rehearsed.health = {Duration{alarms->at("length").get<std::int64_t>()}, alarms->at("alarms"),
                          alarms->at("drains")};
    }
  }
  for (const FaultKind* kind : kinds_in(study.failures)) {
    const std::optional<Rehearsed::OfKind> of_kind = rehearse_kind(small, study, *kind, cache);
    is_complete = is_complete && of_kind;
    if (of_kind) rehearsed.kinds.push_back(*of_kind);
  }
  return is_complete ? std::optional(rehearsed) : std::nullopt;
}

}  // namespace faultline
