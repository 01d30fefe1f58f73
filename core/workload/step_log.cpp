#include "faultline/core/workload/step_log.hpp"

#include <algorithm>

namespace faultline {

Duration StepLog::end_step(std::uint64_t step, Duration now) {
  const std::size_t index = step - times_.size();
  if (index == open_.size()) {
    // The first rank to get here decides for all.
    const bool due = checkpoint_ && now - training_since_ >= checkpoint_->every;
    open_.push_back({.checkpoint = due ? checkpoint_->takes : 0s});
    if (due) training_since_ = now + checkpoint_->takes;
  }
  const Duration checkpoint = open_[index].checkpoint;
  if (++open_[index].ended_by == ranks_) {
    times_.push_back(now - last_end_);
    last_end_ = now + checkpoint;
    open_.pop_front();
  }
  return checkpoint;
}

StepStatistics StepLog::statistics() const {
  if (times_.empty()) return {};
  std::vector<Duration> sorted = times_;
  std::ranges::sort(sorted);
  return {sorted.size(), (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2};
}

}  // namespace faultline
