#pragma once

#include <functional>
#include <map>
#include <optional>

#include "faultline/core/error.hpp"
#include "faultline/core/units.hpp"

namespace faultline::sim {

class Timer;

/// The simulated clock and everything whose end is known in advance. Timers of one instant ring in the order in
/// which they were set, so that a run repeats exactly.
class TimerQueue {
 public:
  Duration now() const { return now_; }
  Duration next() const { return timers_.empty() ? kNever : timers_.begin()->first; }

  /// Moves the clock on, but not past `next()`.
  void advance_to(Duration time) { now_ = time; }
  inline void ring_next();

 private:
  friend class Timer;

  Duration now_{};
  std::multimap<Duration, Timer*> timers_;
};

/// Calls its action at the time it is set to. It may be set again, cancelled or destroyed at any moment.
class Timer {
 public:
  Timer(TimerQueue& queue, std::function<void()> action) : queue_(queue), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void set(Duration at) {
    ensure(at >= queue_.now_, "no timer is set in the past");
    cancel();
    entry_ = queue_.timers_.emplace(at, this);
  }

  void cancel() {
    if (entry_) queue_.timers_.erase(*entry_);
    entry_.reset();
  }

  bool is_set() const { return entry_.has_value(); }
  Duration at() const { return entry_.value()->first; }

 private:
  friend class TimerQueue;

  TimerQueue& queue_;
  std::function<void()> action_;
  std::optional<std::multimap<Duration, Timer*>::iterator> entry_;
};

void TimerQueue::ring_next() {
  const auto [at, timer] = *timers_.begin();
  now_ = at;
  timer->cancel();
  timer->action_();
}

}  // namespace faultline::sim
