#include "faultline/sim/timers.hpp"

#include "faultline/core/error.hpp"

namespace faultline::sim {

void Timer::set(Duration at) {
  ensure(at >= queue_.now_, "no timer is set in the past");
  cancel();
  if (queue_.free_slots_.empty()) {
    queue_.free_slots_.push_back(static_cast<std::uint32_t>(queue_.slots_.size()));
    queue_.slots_.push_back(nullptr);
  }
  slot_ = queue_.free_slots_.back();
  queue_.free_slots_.pop_back();
  queue_.slots_[slot_] = this;
  at_ = at;
  queue_.entries_.push({at, queue_.orders_++, slot_});
}

void Timer::cancel() {
  if (is_set()) queue_.slots_[slot_] = nullptr;
  slot_ = kUnset;
}

void TimerQueue::ring_next() {
  const Entry entry = entries_.top();
  entries_.pop();
  now_ = entry.at;
  free_slots_.push_back(entry.slot);
  if (Timer* timer = slots_[entry.slot]) {
    timer->cancel();
    timer->action_();
  }
}

}  // namespace faultline::sim
