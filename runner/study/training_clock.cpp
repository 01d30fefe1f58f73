#include "faultline/runner/study/training_clock.hpp"

#include <algorithm>
#include <utility>

namespace faultline {

TrainingClock::TrainingClock(const Workload& workload)
    : checkpoint_(workload.checkpoint.value_or(Pause{kNever})), lag_(workload.checkpoint_lag()) {}

Duration TrainingClock::run(Duration time, double pace) {
  const Duration cycle = checkpoint_.every + checkpoint_.takes;
  // The last two cycles decide what is saved, so those before them need no walk.
  const auto skipped = std::max<std::int64_t>(time / cycle - 2, 0);
  Duration trained = skipped * checkpoint_.every;
  work_ += to_seconds(trained) * pace;
  for (time -= skipped * cycle; time > 0s;) {
    const bool trains = phase_ < checkpoint_.every;
    const Duration stretch = std::min(time, (trains ? checkpoint_.every : cycle) - phase_);
    if (trains) {
      trained += stretch;
      work_ += to_seconds(stretch) * pace;
    }
    time -= stretch;
    phase_ += stretch;
    if (phase_ == cycle) {
      saved_ = std::exchange(saving_, work_);
      phase_ = 0s;
    }
    if (phase_ >= lag_) saved_ = saving_;
  }
  return trained;
}

Duration TrainingClock::time_until(double work, double pace, Duration most) const {
  if (work_ + to_seconds(most) * pace < work) return most;
  for (Duration too_little{}; most - too_little > 1ms;) {
    const Duration middle = too_little + (most - too_little) / 2;
    TrainingClock later = *this;
    later.run(middle, pace);
    (later.work_ < work ? too_little : most) = middle;
  }
  return most;
}

double TrainingClock::roll_back() {
  phase_ = 0s;
  saving_ = saved_;
  return std::exchange(work_, saved_) - saved_;
}

double TrainingClock::drop(double work) {
  const double lost = std::min(work, work_ - saving_);
  work_ -= lost;
  return lost;
}

}  // namespace faultline
