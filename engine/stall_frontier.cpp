#include "faultline/engine/stall_frontier.hpp"

#include <queue>

namespace faultline::engine {

StallFrontier::StallFrontier(const Plan& plan, double progress, const std::vector<int>& halts,
                             const std::vector<bool>& cut)
    : plan_(plan), halts_(halts), stuck_in_(plan.schedule_index().seats(), kNoRound) {
  const int round = plan.round_at(progress);
  const ScheduleIndex& schedule_index = plan.schedule_index();
  const std::vector<Connection>& connections = plan.schedule().connections();

  // The earliest obstacle decides, so they spread in the order of their rounds, as in Dijkstra's algorithm.
  using Obstacle = std::tuple<int, int, int>;  // round, member, channel
  std::priority_queue<Obstacle, std::vector<Obstacle>, std::greater<>> spreading;
  const auto hold = [&](int member, int channel, int in_round) {
    int& stuck = stuck_in_[schedule_index.seat(member, channel)];
    if (in_round >= stuck) return;
    stuck = in_round;
    spreading.emplace(in_round, member, channel);
  };
  const auto hold_both_ends = [&](const Connection& connection, int from_round) {
    const int lost = std::max(from_round, connection.first_round);
    if (!schedule_index.is_active(connection, lost)) return;
    hold(connection.from, connection.channel, lost);
    hold(connection.to, connection.channel, lost);
  };

  for (int member = 0; member < plan.size(); ++member) {
    if (halts_[member] == kNoRound) continue;
    halts_[member] = std::max(halts_[member], round);
    for (int channel = 0; channel < plan.schedule().channels(); ++channel) {
      hold(member, channel, schedule_index.next_round(member, channel, halts_[member]));
    }
  }
  for (std::size_t i = 0; i < cut.size(); ++i) {
    if (cut[i]) hold_both_ends(connections[i], round);
  }
  while (!spreading.empty()) {
    const auto [in_round, member, channel] = spreading.top();
    spreading.pop();
    if (in_round != stuck_in_[schedule_index.seat(member, channel)]) continue;
    for (const int i : schedule_index.connections(member, channel)) {
      hold_both_ends(connections[i], first_unposted(member, channel));
    }
  }
}

int StallFrontier::first_unposted(int member, int channel) const {
  const int stuck = stuck_in_[plan_.schedule_index().seat(member, channel)];
  return stuck < halts_[member] ? stuck + 1 : stuck;
}

bool StallFrontier::gets_through(int member) const {
  for (int channel = 0; channel < plan_.schedule().channels(); ++channel) {
    if (stuck_in_[plan_.schedule_index().seat(member, channel)] != kNoRound) return false;
  }
  return true;
}

}  // namespace faultline::engine
