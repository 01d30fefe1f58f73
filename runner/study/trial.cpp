// One trial of a study: weeks of a job's life, as a sequence of failures, detections, recoveries and repairs. No
// message is simulated here. Step times and detections come from rehearsals, and recoveries from the node pool.
#include "faultline/runner/study/trial.hpp"

#include "faultline/recovery/node_pool.hpp"
#include "faultline/runner/study/training_clock.hpp"

namespace faultline {
namespace {

/// A failure that the job still suffers from.
struct ActiveFailure {
  Failure failure;
  Detection detection;
  double slowdown = 1;
  Duration due{};  ///< when somebody acts on the detection

  /// A slow fault that nobody treats passes when a repair would have been done.
  Duration end() const { return is_slow(*failure.kind) ? failure.at + failure.repair : kNever; }
};

class TrialSimulator {
 public:
  TrialSimulator(const Scenario& scenario, const Rehearsed& rehearsed, double goal)
      : goal_(goal),
        scenario_(scenario),
        settings_(scenario.study.value().recovery),
        rehearsed_(rehearsed),
        nodes_(scenario.cluster, scenario.workload, settings_),
        clock_(scenario.workload) {}

  Trial run(const std::vector<Failure>& failures) {
    const Duration horizon = scenario_.study.value().horizon;
    auto failure = failures.begin();
    while (now_ < horizon) {
      const Duration repair = nodes_.next_repair();
      Duration next = std::min({horizon, repair, failure == failures.end() ? kNever : failure->at});
      for (const ActiveFailure& active : active_) next = std::min({next, active.due, active.end()});
      now_ += pass(next - now_);
      if (now_ == horizon || clock_.work() >= goal_) break;
      if (repair <= now_ && nodes_.finish_repairs(now_)) rejoin();
      for (; failure != failures.end() && failure->at <= now_; ++failure) strike(*failure);
      std::erase_if(active_, [&](const ActiveFailure& active) { return active.end() <= now_; });
      for (auto active = active_.begin(); active != active_.end();)
        active = active->due <= now_ && act_on(*active) ? active_.erase(active) : active + 1;
    }
    trial_.length = to_seconds(now_);
    trial_.useful = clock_.work();
    trial_.most_spares_in_use = nodes_.most_spares_in_use();
    return trial_;
  }

 private:
  double& lost(Loss loss) { return trial_.lost[static_cast<std::size_t>(loss)]; }

  bool is_hung() const {
    return std::ranges::any_of(active_, [](const ActiveFailure& active) { return active.end() == kNever; });
  }

  static bool loses_state(const Failure& failure) {
    return failure.kind->site == Site::kCrash || failure.kind->site == Site::kGpuHang;
  }

  /// Returns the time, or as much of it as the goal has taken.
  Duration pass(Duration time) {
    if (!nodes_.can_run() || is_hung()) {
      lost(nodes_.can_run() ? Loss::kDetection : Loss::kWaiting) += to_seconds(time);
      return time;
    }
    const Duration paused = std::min(time, pause_left_);
    pause_left_ -= paused;
    lost(is_restarting_ ? Loss::kRestart : Loss::kReconfiguration) += to_seconds(paused);
    if (time == paused) return time;
    nodes_.note_whole_state();

    double slowdown = 1;
    for (const ActiveFailure& active : active_) {
      if (nodes_.uses(active.failure.rank)) slowdown = std::max(slowdown, active.slowdown);
    }
    const double share = share_of_work();
    const double pace = share / slowdown / (1 + settings_.step_overhead);
    const Duration running = clock_.time_until(goal_, pace, time - paused);
    const Duration trained = clock_.run(running, pace);
    lost(Loss::kCheckpoint) += to_seconds(running - trained);
    lost(Loss::kDegraded) += to_seconds(trained) * (1 - share);
    lost(Loss::kSlowdown) += to_seconds(trained) * share * (1 - 1 / slowdown);
    lost(Loss::kOverhead) += to_seconds(trained) * (share / slowdown - pace);
    return paused + running;
  }

  double share_of_work() const {
    const Losses& losses = nodes_.losses();
    if (losses.empty()) return 1;
    const Duration step = losses.gpus.empty() ? rehearsed_.step : rehearsed_.resharding_step.value();
    return Survivors(scenario_.workload, losses).batch_share() * std::min(ratio(rehearsed_.step, step), 1.0);
  }

  void raise_false_alarm(const Failure& alarm) {
    if (!nodes_.uses(alarm.rank)) return;
    ++trial_.false_alarms;
    const std::optional<RecoveryPlan> plan =
        nodes_.recover({{Blame::kNode, true, {alarm.rank}}}, now_ + alarm.repair);
    if (!plan) return;
    ++trial_.wrong_drains;
    pause(plan->restarts);
  }

  void strike(const Failure& failure) {
    if (failure.kind == nullptr) return raise_false_alarm(failure);
    ++trial_.failures;
    const Rehearsed::OfKind& kind = *std::ranges::find(rehearsed_.kinds, failure.kind, &Rehearsed::OfKind::kind);
    const Detection& detection =
        kind.detections[static_cast<std::size_t>(failure.luck * static_cast<double>(kind.detections.size()))];
    if (!detection.has_effect) return;
    const Suspicion truth = suspicion_in(failure, right_detection(*failure.kind, {}));
    if (std::ranges::none_of(truth.ranks, [&](Rank rank) { return nodes_.uses(rank); })) {
      const bool could_run = nodes_.can_run();
      nodes_.send_to_repair(truth, now_ + failure.repair);
      if (!could_run && loses_state(failure)) nodes_.note_lost_state(truth.ranks);
      if (could_run ? !nodes_.can_run() : nodes_.is_state_lost()) pause(true);
      return;
    }
    if (!is_slow(*failure.kind) && !is_hung() && pause_left_ == 0s && settings_.policy->keeps_state)
      lost(Loss::kRollback) += clock_.drop(to_seconds(rehearsed_.step) / 2);
    if (loses_state(failure)) nodes_.note_lost_state(truth.ranks);
    const double slowdown = kind.slowdowns[failure.rank * kind.slowdowns.size() / scenario_.cluster.ranks()];
    ActiveFailure& active = active_.emplace_back(ActiveFailure{failure, detection, slowdown});
    if (is_slow(*failure.kind) && 1 - 1 / slowdown < settings_.keep_below) {
      active.due = kNever;
    } else if (detection.latency) {
      active.due = now_ + *detection.latency;
    } else {
      leave_to_people(active);
    }
  }

  void leave_to_people(ActiveFailure& active) const {
    active.detection = right_detection(*active.failure.kind, {});
    active.due = is_slow(*active.failure.kind) ? kNever : now_ + settings_.manual_time;
  }

  Suspicion suspicion_in(const Failure& failure, const Detection& detection) const {
    const Cluster& cluster = scenario_.cluster;
    Suspicion suspicion{detection.blame, detection.says_slow};
    if (detection.names_culprit && failure.nodes > 1) suspicion.blame = Blame::kNode;
    const int first = detection.names_culprit ? 0 : failure.nodes;
    // A diagnosis of only a neighbour on the culprit's node is as wrong as one of another node.
    const int others =
        std::max(detection.other_nodes, detection.names_culprit || detection.blame == Blame::kNobody ? 0 : 1);
    for (int node = first; node < failure.nodes + others; ++node)
      suspicion.ranks.push_back((failure.rank + node * cluster.gpus_per_node) % cluster.ranks());
    suspicion.ranks = sorted_set(std::move(suspicion.ranks));
    return suspicion;
  }

  /// Says whether that was the end of it.
  bool act_on(ActiveFailure& active) {
    const Failure& failure = active.failure;
    const Suspicion suspicion = suspicion_in(failure, active.detection);
    const std::optional<RecoveryPlan> plan = nodes_.recover({suspicion}, now_ + failure.repair);
    if (!plan) {
      // A slow node stays in until there is a spare for it.
      active.due = nodes_.next_repair() > now_ ? nodes_.next_repair() : kNever;
      if (!is_slow(*failure.kind)) leave_to_people(active);
      return false;
    }
    ++trial_.recoveries;
    if (suspicion.blame == Blame::kGpu || suspicion.blame == Blame::kNode)
      trial_.wrong_drains += std::max(active.detection.other_nodes, active.detection.names_culprit ? 0 : 1);
    const bool restarts = plan->restarts;
    pause(restarts);
    const Site site = failure.kind->site;
    const bool is_named = active.detection.names_culprit;
    if (site == Site::kMismatch || (is_named && suspicion.blame != Blame::kProcess)) return true;
    if ((site != Site::kStall && site != Site::kCrash) || !(is_named || restarts)) {
      leave_to_people(active);
      return false;
    }
    // A dead node shows when its process is to be started again.
    if (site == Site::kCrash)
      pause(nodes_.recover({suspicion_in(failure, right_detection(*failure.kind, {}))}, now_ + failure.repair)
                .value()
                .restarts);
    return true;
  }

  /// Repaired hardware joins a pause that is under way, or else makes one.
  void rejoin() {
    if (pause_left_ == 0s && settings_.policy->keeps_state) pause(false);
  }

  /// A change in the middle of a restart makes that begin again.
  void pause(bool restarts) {
    const bool was_restarting = is_restarting_ && pause_left_ > 0s;
    is_restarting_ = restarts || was_restarting;
    pause_left_ = nodes_.pause_for(is_restarting_);
    if (!restarts) return;
    lost(Loss::kRollback) += clock_.roll_back();
    nodes_.note_whole_state();
  }

  double goal_;
  const Scenario& scenario_;
  const RecoverySettings& settings_;
  const Rehearsed& rehearsed_;
  NodePool nodes_;
  TrainingClock clock_;
  Duration now_{};
  std::vector<ActiveFailure> active_;
  Duration pause_left_{};
  bool is_restarting_ = false;
  Trial trial_;
};

}  // namespace

Trial run_trial(const Scenario& scenario, const Rehearsed& rehearsed, const std::vector<Failure>& failures,
                double goal) {
  return TrialSimulator(scenario, rehearsed, goal).run(failures);
}

}  // namespace faultline
