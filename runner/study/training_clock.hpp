#pragma once

#include "faultline/workloads/workload.hpp"

namespace faultline {

/// A job's work and its checkpoints over time. Work is in seconds of the healthy job.
class TrainingClock {
 public:
  explicit TrainingClock(const Workload& workload);

  /// The job runs for `time`, doing `pace` of a healthy job's work. Returns the part spent training, not saving.
  Duration run(Duration time, double pace);

  /// For how long it must run so to have done `work` in all, and `most` if that is not enough.
  Duration time_until(double work, double pace, Duration most) const;

  // Each returns the work that is lost.
  double roll_back();
  double drop(double work);

  double work() const { return work_; }

 private:
  Pause checkpoint_;
  Duration lag_;
  Duration phase_{};  ///< into a cycle of training and then saving
  double work_ = 0;
  double saving_ = 0;  ///< the work in the newest checkpoint, which may not be in storage yet
  double saved_ = 0;
};

}  // namespace faultline
