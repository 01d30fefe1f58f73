#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace faultline {

/// Lines up the sampled events that a group's members report, at different times, for the same `position`.
template <class Event>
class RoundTable {
 public:
  struct Round {
    std::uint64_t position = 0;
    int present = 0;
    std::vector<std::optional<Event>> by_member;
  };

  explicit RoundTable(int members) : latest_(members) {}

  void add(int member, const Event& event) {
    if (event.position <= released_) return;
    latest_[member] = std::max(latest_[member], event.position);
    auto round = std::ranges::lower_bound(open_, event.position, {}, &Round::position);
    if (round == open_.end() || round->position != event.position) {
      round = open_.insert(round, {event.position, 0, std::vector<std::optional<Event>>(latest_.size())});
    }
    if (!round->by_member[member]) ++round->present;
    round->by_member[member] = event;
  }

  /// The rounds that will get no more members, in order. Lost reports and sampling leave gaps in some.
  std::vector<Round> release() {
    if (open_.empty()) return {};
    const std::uint64_t passed_by_all = std::ranges::min(latest_);
    auto end = std::ranges::upper_bound(open_, passed_by_all, {}, &Round::position);
    if (open_.end() - end > kMostOpen) end = open_.end() - kMostOpen;
    std::vector<Round> released(std::make_move_iterator(open_.begin()), std::make_move_iterator(end));
    open_.erase(open_.begin(), end);
    if (!released.empty()) released_ = released.back().position;
    return released;
  }

 private:
  // A member that has gone silent must not make the table grow.
  static constexpr std::ptrdiff_t kMostOpen = 32;

  std::vector<std::uint64_t> latest_;
  std::uint64_t released_ = 0;
  std::vector<Round> open_;
};

}  // namespace faultline
