#include "faultline/core/job/step_log.hpp"

#include <algorithm>

#include "faultline/core/statistics.hpp"

namespace faultline {

Duration StepLog::checkpoint_after(std::uint64_t step, Duration now) {
  const std::size_t index = step - log_.size();
  if (index == open_.size()) {
    const bool due = checkpoint_ && now - training_since_ >= checkpoint_->every;
    // Even a checkpoint that takes no time must show as one.
    open_.push_back({.checkpoint = due ? std::max(checkpoint_->takes, 1ns) : 0s});
    if (due) training_since_ = now + checkpoint_->takes;
  }
  return open_[index].checkpoint;
}

Duration StepLog::end_step(std::uint64_t step, Duration now, int ranks) {
  const Duration checkpoint = checkpoint_after(step, now);
  OpenStep& open = open_[step - log_.size()];
  open.ended_by += ranks;
  open.end = std::max(open.end, now);
  if (open.ended_by == ranks_) {
    log_.push_back({open.end, open.end - last_end_, checkpoint});
    last_end_ = open.end + checkpoint;
    open_.pop_front();
  }
  return checkpoint;
}

StepStatistics statistics_of(std::vector<Step> log) {
  if (log.empty()) return {};
  std::vector<Duration> times(log.size());
  std::ranges::transform(log, times.begin(), &Step::time);
  return {times.size(), median(times), std::move(log)};
}

}  // namespace faultline
