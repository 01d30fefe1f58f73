#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "faultline/core/job/noise.hpp"

namespace faultline {

struct Step {
  Duration end{};
  Duration time{};
  Duration checkpoint{};  ///< the pause after it
  double count = 1;       ///< of steps in a row that this stands for, as a real job reports only their mean time
};

struct StepStatistics {
  std::uint64_t completed = 0;
  std::optional<Duration> median;
  std::vector<Step> log;
};

StepStatistics statistics_of(std::vector<Step> log);

/// The job's steps: one is complete when the last rank has ended it. Also decides after which ones to checkpoint.
class StepLog {
 public:
  StepLog(int ranks, std::optional<Pause> checkpoint, Duration start = {})
      : ranks_(ranks), checkpoint_(checkpoint), training_since_(start), last_end_(start) {}

  /// How long ranks spend on a checkpoint after that step, counted from 0. The first to ask decides for all.
  Duration checkpoint_after(std::uint64_t step, Duration now);

  /// So many ranks have ended that step by `now`. Returns the same.
  Duration end_step(std::uint64_t step, Duration now, int ranks = 1);

  const std::vector<Step>& log() const { return log_; }
  StepStatistics statistics() const { return statistics_of(log_); }

 private:
  struct OpenStep {
    int ended_by = 0;
    Duration checkpoint{};
    Duration end{};
  };

  int ranks_;
  std::optional<Pause> checkpoint_;
  Duration training_since_{};
  Duration last_end_{};
  std::deque<OpenStep> open_;
  std::vector<Step> log_;
};

}  // namespace faultline
