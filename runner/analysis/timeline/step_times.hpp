#pragma once

#include <algorithm>

#include "faultline/core/job/step_log.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// A job's steps, from telemetry alone.
class StepTimes {
 public:
  /// Before any report, and each time that the probes' counters begin again.
  void start_epoch(int ranks);
  void receive(const Report& report, Duration now);

  /// As the first rank to end them saw them: the mean of those in a period. None holds a checkpoint.
  const std::vector<Step>& log() const { return log_; }

  /// By all ranks.
  std::uint64_t completed() const { return earlier_ + (counts_.empty() ? 0 : std::ranges::min(counts_)); }

 private:
  std::vector<Step> log_;
  std::vector<std::optional<Milestone>> last_steps_;  ///< by rank; absent after a checkpoint
  std::vector<std::uint64_t> counts_;
  std::uint64_t earlier_ = 0;
  std::uint64_t logged_ = 0;
};

}  // namespace faultline
