#include "faultline/sim/step/timers.hpp"

#include "faultline/core/error.hpp"

namespace faultline::sim {

void Timer::set(Duration at) {
  ensure(at >= queue_->now_, "no timer is set in the past");
  cancel();
  at_ = at;
  slot_ = queue_->add(*this, at);
}

void Timer::cancel() {
  if (is_set()) queue_->slots_[slot_].timer = nullptr;
  slot_ = kUnset;
}

std::uint32_t TimerQueue::add(Timer& timer, Duration at) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const std::uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[slot] = {&timer};
  if (newest_ != Timer::kUnset && newest_at_ == at) {
    slots_[newest_].next = slot;
  } else {
    entries_.push({at, orders_++, slot});
  }
  newest_ = slot;
  newest_at_ = at;
  return slot;
}

void TimerQueue::ring_next() {
  if (ringing_ == Timer::kUnset) {
    now_ = entries_.top().at;
    ringing_ = entries_.top().slot;
    entries_.pop();
  }
  const Slot due = slots_[ringing_];
  if (ringing_ == newest_) newest_ = Timer::kUnset;
  free_slots_.push_back(ringing_);
  ringing_ = due.next;
  if (due.timer != nullptr) {
    due.timer->cancel();
    due.timer->action_();
  }
}

}  // namespace faultline::sim
