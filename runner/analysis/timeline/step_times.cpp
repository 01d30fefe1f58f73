#include "faultline/runner/analysis/timeline/step_times.hpp"

#include <utility>

namespace faultline {

void StepTimes::start_epoch(int ranks) {
  earlier_ = completed();
  last_steps_.assign(ranks, std::nullopt);
  counts_.assign(ranks, 0);
  logged_ = 0;
}

void StepTimes::receive(const Report& report, Duration now) {
  counts_[report.rank] = std::max(counts_[report.rank], report.steps);
  if (report.step_milestones.size() > 0) {
    const Milestone& step = *std::prev(report.step_milestones.end());
    const std::optional<Milestone> before = std::exchange(last_steps_[report.rank], step);
    if (before && step.position > std::max(before->position, logged_)) {
      logged_ = step.position;
      const auto steps = static_cast<double>(step.position - before->position);
      log_.push_back({now - (report.clock - step.at), scaled(step.at - before->at, 1 / steps), {}, steps});
    }
  }
  if (report.phase != Phase::kTraining) last_steps_[report.rank].reset();
}

}  // namespace faultline
