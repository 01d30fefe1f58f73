#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "faultline/core/units.hpp"

namespace faultline::sim {

class TimerQueue;

/// Calls its action at the time it is set to. It may be set again, cancelled or destroyed at any moment.
class Timer {
 public:
  Timer(TimerQueue& queue, std::function<void()> action) : queue_(&queue), action_(std::move(action)) {}
  /// For an array of timers, each of which must then be bound before it is set.
  Timer() = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void bind(TimerQueue& queue, std::function<void()> action) {
    queue_ = &queue;
    action_ = std::move(action);
  }

  void set(Duration at);
  void cancel();
  bool is_set() const { return slot_ != kUnset; }
  Duration at() const { return at_; }

 private:
  friend class TimerQueue;
  static constexpr std::uint32_t kUnset = ~0U;

  TimerQueue* queue_ = nullptr;
  std::function<void()> action_;
  Duration at_{};
  std::uint32_t slot_ = kUnset;
};

/// The simulated clock and everything whose end is known in advance. Timers of one instant ring in the order in
/// which they were set, so that a run repeats exactly.
class TimerQueue {
 public:
  Duration now() const { return now_; }

  /// When the next timer is due, or kNever. It may turn out to have been cancelled.
  Duration next() const {
    if (ringing_ != Timer::kUnset) return now_;
    return entries_.empty() ? kNever : entries_.top().at;
  }

  /// Moves the clock on, but not past `next()`.
  void advance_to(Duration time) { now_ = time; }
  void ring_next();

 private:
  friend class Timer;

  struct Slot {
    Timer* timer = nullptr;  ///< null once cancelled, so that no entry outlives its timer
    std::uint32_t next = Timer::kUnset;
  };

  /// A chain of slots. The ranks of a group set their timers one after another for one instant, and share an
  /// entry.
  struct Entry {
    Duration at;
    std::uint64_t order;
    std::uint32_t slot;

    bool operator>(const Entry& other) const { return at != other.at ? at > other.at : order > other.order; }
  };

  std::uint32_t add(Timer& timer, Duration at);

  Duration now_{};
  std::uint64_t orders_ = 0;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> entries_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::uint32_t ringing_ = Timer::kUnset;  ///< the rest of the chain that is due now
  std::uint32_t newest_ = Timer::kUnset;   ///< the slot set last, until it rings
  Duration newest_at_{};
};

}  // namespace faultline::sim
