#include "faultline/runner/run/live/live_job.hpp"

#include <utility>

#include <fmt/core.h>

namespace faultline {
namespace {

// A mismatch is known before the ranks have stood still long enough to send the stacks that show it.
constexpr int kPeriodsForStacks = 3;

bool says_the_same(const Diagnosis& a, const Diagnosis& b) { return a.at == b.at && a.cleared_at == b.cleared_at; }

}  // namespace

LiveJob::LiveJob(const Scenario& scenario, const RunOptions& options, TelemetryFanout& fanout)
    : options_(options), fanout_(fanout), delivery_(scenario.telemetry, scenario.seed, fanout) {}

RunOutcome LiveJob::outcome() const {
  RunOutcome outcome{.provenance = fmt::format("measured on {} (torch backend)",
                                               manifest_.runs_on_cpus ? "host processes" : "a GPU"),
                     .ranks = most_ranks_,
                     .duration = fanout_.last_tick(),
                     .steps = statistics_of(steps_.log())};
  outcome.steps.completed = steps_.completed();
  return outcome;
}

void LiveJob::stop_analysis(Duration time) {
  is_stopped_ = true;
  fanout_.start_epoch(manifest_, time);
  tell_changes(time);
}

void LiveJob::on_job(const Manifest& manifest, Duration now) {
  is_stopped_ = false;
  ++jobs_;
  most_ranks_ = std::max(most_ranks_, manifest.rank_count());
  origin_ = origin_.value_or(now);
  manifest_ = manifest;
  view_.emplace(manifest_);
  stacks_ = StackStore(manifest.rank_count());
  steps_.start_epoch(manifest.rank_count());
  fanout_.start_epoch(manifest, now - *origin_);
  tell_changes(now - *origin_);
}

void LiveJob::on_new_manifest(const Manifest& manifest, Duration now) {
  if (is_stopped_) return;
  manifest_ = manifest;
  view_->follow_manifest();
  fanout_.follow_manifest(manifest, now - *origin_);
}

void LiveJob::on_stack(Rank rank, real::StackKind kind, const std::string& frames) {
  if (!is_stopped_) stacks_.add(rank, kind, frames, machine_time() - *origin_);
}

void LiveJob::on_notice(const std::string& notice) {
  if (options_.script.on_notice) options_.script.on_notice(notice);
}

void LiveJob::receive(const Report& report, Duration now) {
  if (is_stopped_) return;
  view_->update(report, now - *origin_);
  steps_.receive(report, now - *origin_);
  delivery_.receive(report, now - *origin_);
}

void LiveJob::tick(Duration now) {
  if (is_stopped_) return;
  delivery_.tick(now - *origin_);
  if (std::exchange(calls_, view_->totals().calls) != calls_) called_at_ = now - *origin_;
  tell_changes(now - *origin_);
}

/// By then it has its stacks, and the ranks have written their dumps. Calls can differ without stopping a job.
std::string LiveJob::settled_hang() const {
  const Duration settled_before = fanout_.last_tick() - kPeriodsForStacks * manifest_.period;
  for (const Diagnosis& diagnosis : told_) {
    const bool is_hang =
        diagnosis.fault_class <= FaultClass::kH3 || diagnosis.fault_class == FaultClass::kUndetermined;
    if (is_hang && calls_for_action(diagnosis) && std::max(diagnosis.at, called_at_) <= settled_before)
      return fmt::format("{} on {}", name_of(diagnosis.fault_class), describe_ranks(diagnosis.ranks));
  }
  return "";
}

void LiveJob::tell_changes(Duration time) {
  if (!fanout_.has_detectors()) return;
  std::vector<Diagnosis> diagnoses = fanout_.diagnoses(0);
  for (std::size_t i = 0; i < diagnoses.size(); ++i) {
    Diagnosis& diagnosis = diagnoses[i];
    if (!diagnosis.cleared_at && time - diagnosis.at <= kPeriodsForStacks * manifest_.period)
      fanout_.set_stacks(i, diagnosis.stacks = stacks_.stacks_for(diagnosis, *view_));
    if (!options_.script.on_event || (i < told_.size() && says_the_same(told_[i], diagnosis))) continue;
    if (options_.script.remark_on && !diagnosis.cleared_at) {
      fanout_.set_remark(i, options_.script.remark_on(diagnosis));
      diagnosis = fanout_.diagnoses(0)[i];
    }
    const auto change = diagnosis.cleared_at ? DiagnosisEvent::Kind::kCleared : DiagnosisEvent::Kind::kRefined;
    options_.script.on_event(
        {i < told_.size() ? change : DiagnosisEvent::Kind::kRaised, i, diagnosis, manifest_, name_});
  }
  told_ = std::move(diagnoses);
}

}  // namespace faultline
