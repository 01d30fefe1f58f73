#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace faultline {

/// A few of the events of one report period, chosen so that ranks choose the same ones without talking: those
/// whose `position` (a counter from 1) ends in the most zero bits. They stay in order.
template <class Event>
class Sample {
 public:
  static constexpr std::size_t kCapacity = 4;

  bool wants(std::uint64_t position) const {
    return size_ < kCapacity || std::countr_zero(position) >= std::countr_zero(events_[least_].position);
  }

  void offer(const Event& event) {
    if (!wants(event.position)) return;
    if (size_ == kCapacity) {
      for (std::size_t i = least_; i + 1 < size_; ++i) events_[i] = events_[i + 1];
      --size_;
    }
    events_[size_++] = event;
    least_ = 0;
    for (std::size_t i = 1; i < size_; ++i) {
      if (std::countr_zero(events_[i].position) < std::countr_zero(events_[least_].position)) least_ = i;
    }
  }

  void clear() { size_ = least_ = 0; }
  std::size_t size() const { return size_; }
  const Event* begin() const { return events_.data(); }
  const Event* end() const { return events_.data() + size_; }

  bool operator==(const Sample& other) const {
    bool same = size_ == other.size_;
    for (std::size_t i = 0; same && i < size_; ++i) same = events_[i] == other.events_[i];
    return same;
  }

 private:
  std::size_t size_ = 0;
  std::size_t least_ = 0;  ///< the next to be dropped
  std::array<Event, kCapacity> events_{};
};

}  // namespace faultline
