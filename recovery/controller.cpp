#include "faultline/recovery/controller.hpp"

#include <utility>

namespace faultline {

RecoveryController::RecoveryController(const DescribedJob& job, const RecoverySettings& settings,
                                       DetectorLink detector)
    : job_(job),
      settings_(settings),
      detector_(std::move(detector)),
      nodes_(job.job().cluster, job.workload(), settings) {}

std::optional<Intervention> RecoveryController::decide(Duration now) {
  const bool has_regained = nodes_.next_repair() <= now && take_back_repaired(now);
  const std::optional<RecoveryPlan> decided =
      nodes_.recover(suspicions(), settings_.repair ? now + *settings_.repair : kNever);
  if (!decided && !has_regained) return std::nullopt;
  const RecoveryPlan plan = decided.value_or(RecoveryPlan{"rejoin"});
  Duration ready_at = now;
  while (!nodes_.can_run() && (ready_at = nodes_.next_repair()) < kNever) nodes_.finish_repairs(ready_at);
  recoveries_.push_back(
      {.policy = plan.policy, .ranks = plan.suspects, .at = now, .lacks_spares = !nodes_.can_run()});
  restarts_ = plan.restarts;

  Intervention intervention{.evicted = plan.evicted,
                            .renewed = plan.renewed,
                            .restarts = plan.restarts,
                            .wait = kNever,
                            .hands_over = plan.hands_over};
  if (!nodes_.can_run()) return intervention;
  intervention.losses = nodes_.losses();
  intervention.wait = ready_at - now;
  (restarts_ ? intervention.wait : intervention.reconfiguration) += nodes_.pause_for(restarts_);
  return intervention;
}

/// A replica that comes back has no state that another could copy.
bool RecoveryController::take_back_repaired(Duration now) {
  const std::vector<int> absent = nodes_.losses().replicas;
  if (!nodes_.finish_repairs(now)) return false;
  nodes_.note_lost_state(those_of(
      job_.job().members(), [&](Rank rank) { return contains(absent, job_.workload().layout.replica_of(rank)); }));
  return true;
}

std::vector<Suspicion> RecoveryController::suspicions() const {
  std::map<std::pair<Blame, bool>, Ranks> ranks_by_kind;
  bool needs_checkpoint = false;
  for (const Diagnosis& diagnosis : detector_.diagnoses()) {
    if (!settings_.is_worth_acting_on(diagnosis)) continue;
    const Suspicion suspicion = suspicion_of(diagnosis.fault_class, diagnosis.component, diagnosis.ranks);
    Ranks& ranks = ranks_by_kind[{suspicion.blame, suspicion.is_slow}];
    ranks = united(ranks, suspicion.ranks);
    needs_checkpoint = needs_checkpoint || suspicion.needs_checkpoint;
  }
  std::vector<Suspicion> all;
  all.reserve(ranks_by_kind.size());
  for (const auto& [kind, ranks] : ranks_by_kind)
    all.push_back({kind.first, kind.second, ranks, needs_checkpoint});
  return all;
}

std::uint64_t RecoveryController::halt(const std::vector<Step>& steps, Duration now) {
  detector_.end_epoch();
  for (const Step& step : steps) {
    ++steps_;
    if (step.checkpoint > 0s && step.end + step.checkpoint + job_.workload().checkpoint_lag() <= now)
      saved_steps_ = steps_;
  }
  if (restarts_) recoveries_.back().steps_lost = std::exchange(steps_, saved_steps_) - saved_steps_;
  return steps_;
}

const Job& RecoveryController::resume(Duration now) {
  reshaped_ = job_.after(nodes_.losses());
  nodes_.note_whole_state();
  recoveries_.back().resumed_at = now;
  recoveries_.back().batch_share = reshaped_->survivors().batch_share();
  detector_.start_epoch(reshaped_->job(), now);
  return reshaped_->job();
}

}  // namespace faultline
