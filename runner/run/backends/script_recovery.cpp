#include "faultline/runner/run/backends/script_recovery.hpp"

#include <utility>

#include "faultline/core/error.hpp"

namespace faultline {

void ScriptRecovery::require_possible(const Scenario& scenario, const RunOptions& options) {
  const RecoverySettings& settings = scenario.recovery.value();
  if (options.script.attachment)
    throw InputError("a launcher's ranks are not ours to start again; remove 'recovery', or use --backend torch");
  if (settings.policy->losses != nullptr)
    throw InputError("a script cannot be made to go on with fewer ranks; use the policy restart or replace");
  if (settings.detector.name != scenario.detectors.front().name)
    throw InputError("a script's recovery acts on the first detector; list the acting one first");
}

void ScriptRecovery::look(Duration now) {
  if (!is_under_way()) {
    const std::vector<Diagnosis>& diagnoses = job_.diagnoses();
    for (std::size_t i = treated_; i < diagnoses.size(); ++i) {
      const Diagnosis& diagnosis = diagnoses[i];
      const Suspicion suspicion = suspicion_of(diagnosis.fault_class, diagnosis.component, diagnosis.ranks);
      const bool is_wanted =
          settings_.policy->acts_on == nullptr || settings_.policy->acts_on(suspicion, settings_.of_policies);
      if (is_wanted && settings_.is_worth_acting_on(diagnosis) && !(suspicion.is_slow && suspicion.ranks.empty()))
        return begin(diagnosis.ranks, suspicion.needs_checkpoint, now);
    }
    return;
  }
  treated_ = job_.diagnoses().size();
  if (now < start_at_) return;
  for (const Rank rank : std::exchange(ended_, {})) processes_.start(rank);
  if (job_.jobs() > jobs_before_) recoveries_.back().resumed_at = now;
}

/// `blamed` is a copy, as stopping the analysis replaces the diagnoses.
void ScriptRecovery::begin(Ranks blamed, bool needs_checkpoint, Duration now) {
  const bool restarts =
      needs_checkpoint || !settings_.policy->keeps_state || blamed.empty() || std::ssize(blamed) == ranks_;
  ended_ = blamed;
  if (restarts) ended_ = all_ranks(ranks_);
  job_.stop_analysis(now);

  for (const Rank rank : ended_) processes_.end(rank);
  timeline_.cure({.evicted = blamed, .renewed = ended_, .restarts = restarts}, now);
  recoveries_.push_back({.policy = restarts ? "restart" : "replace", .ranks = std::move(blamed), .at = now});
  start_at_ = now + (restarts ? settings_.restart_time : settings_.reconfigure_time);
  jobs_before_ = job_.jobs();
}

std::vector<Recovery> with_own_recoveries(std::vector<Recovery> recoveries, const real::JobCourse& course,
                                          const std::vector<Diagnosis>& diagnoses) {
  for (const real::JobCourse::Interruption& interruption : course.interruptions) {
    const auto after =
        std::ranges::upper_bound(course.progress, interruption.at, {}, &real::JobCourse::Progress::at);
    const Duration stopped_at = after == course.progress.begin() ? 0s : std::prev(after)->at;
    const auto is_within = [&](Duration time) {
      return time >= stopped_at && time <= interruption.resumed_at.value_or(kNever);
    };
    auto recovery = std::ranges::find_if(recoveries, [&](const Recovery& each) {
      return each.policy != "own" && each.resumed_at.value_or(kNever) >= interruption.at &&
             each.at <= interruption.resumed_at.value_or(kNever);
    });
    if (recovery == recoveries.end()) {
      // Every job ends at last, and that is no recovery.
      if (!interruption.resumed_at && !interruption.has_restarted) continue;
      recovery = recoveries.insert(recovery, {.policy = "own", .at = interruption.at});
      for (const Diagnosis& diagnosis : diagnoses) {
        if (is_within(diagnosis.first_at)) recovery->ranks = united(recovery->ranks, diagnosis.ranks);
      }
    }
    recovery->resumed_at = interruption.resumed_at;
    recovery->steps_lost = interruption.steps_lost();
    recovery->is_loss_known = interruption.to.has_value();
  }
  std::ranges::stable_sort(recoveries, {}, &Recovery::at);
  return recoveries;
}

}  // namespace faultline
