#include "faultline/core/comm/schedule_index.hpp"

#include <algorithm>

namespace faultline {

ScheduleIndex::ScheduleIndex(const Schedule& schedule) : schedule_(&schedule), connections_(seats()) {
  int index = 0;
  for (const Connection& connection : schedule.connections()) {
    connections_[seat(connection.from, connection.channel)].push_back(index);
    connections_[seat(connection.to, connection.channel)].push_back(index);
    ++index;
  }
}

int ScheduleIndex::next_round(int member, int channel, int round) const {
  int next = kNoRound;
  for (const int index : connections(member, channel)) {
    const Connection& connection = schedule_->connections()[index];
    const int earliest = std::max(round, connection.first_round);
    if (is_active(connection, earliest)) next = std::min(next, earliest);
  }
  return next;
}

int ScheduleIndex::middle_round(int member) const {
  int first = kNoRound;
  int end = 0;
  for (int channel = 0; channel < schedule_->channels(); ++channel) {
    for (const int index : connections(member, channel)) {
      const int start = schedule_->connections()[index].first_round;
      first = std::min(first, start);
      end = std::max(end, start + schedule_->messages_per_connection());
    }
  }
  return first == kNoRound ? 0 : (first + end) / 2;
}

}  // namespace faultline
