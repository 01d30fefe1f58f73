#pragma once

#include <limits>
#include <span>
#include <vector>

#include "faultline/core/comm/schedule.hpp"

namespace faultline {

constexpr int kNoRound = std::numeric_limits<int>::max();

/// A schedule as each member sees it. The schedule must outlive it.
class ScheduleIndex {
 public:
  explicit ScheduleIndex(const Schedule& schedule);

  /// Indices of the connections that a member sends or receives on, in the schedule's order.
  std::span<const int> connections(int member, int channel) const { return connections_[seat(member, channel)]; }

  /// The first round from `round` on in which the member has a message on this channel, or kNoRound.
  int next_round(int member, int channel, int round) const;

  /// Halfway through the rounds in which the member has anything to do.
  int middle_round(int member) const;

  bool is_active(const Connection& connection, int round) const {
    return round >= connection.first_round &&
           round - connection.first_round < schedule_->messages_per_connection();
  }

  /// A dense number for a member on a channel.
  int seat(int member, int channel) const { return member * schedule_->channels() + channel; }
  int seats() const { return schedule_->members() * schedule_->channels(); }

 private:
  const Schedule* schedule_;
  std::vector<std::vector<int>> connections_;
};

}  // namespace faultline
