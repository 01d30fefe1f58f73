#include "faultline/sim/plan.hpp"

#include <algorithm>
#include <unordered_map>

namespace faultline::sim {

Plan::Plan(std::unique_ptr<Schedule> schedule, const Signature& signature, std::vector<Participant> members,
           const Network& network)
    : schedule_(std::move(schedule)),
      itinerary_(*schedule_),
      signature_(signature),
      members_(std::move(members)),
      paths_(schedule_->connections().size()) {
  lay_out_routes(network);
  lay_out_lanes(network.cluster());
}

void Plan::lay_out_routes(const Network& network) {
  std::unordered_map<LinkId, int> load_of;
  std::vector<std::pair<int, int>> first_rounds;  // by load: the earliest and the latest
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const Connection& connection = schedule_->connections()[i];
    const Rank from = rank_of(connection.from);
    const Rank to = rank_of(connection.to);
    paths_[i].latency = network.cluster().latency(from, to);
    for (const LinkId link : network.route(from, to)) {
      const auto [entry, is_new] = load_of.try_emplace(link, static_cast<int>(loads_.size()));
      if (is_new) {
        loads_.push_back({link});
        first_rounds.emplace_back(connection.first_round, connection.first_round);
      }
      auto& [earliest, latest] = first_rounds[entry->second];
      earliest = std::min(earliest, connection.first_round);
      latest = std::max(latest, connection.first_round);
      loads_[entry->second].bytes += static_cast<double>(bytes_of(connection));
      ++loads_[entry->second].connections;
      paths_[i].loads.add(entry->second);
    }
  }
  // A pipeline leaves each link idle while it fills and drains. But ops that share links run in step, and idle
  // together.
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    const int rounds_in_use =
        first_rounds[i].second - first_rounds[i].first + schedule_->messages_per_connection();
    loads_[i].bytes *= static_cast<double>(schedule_->rounds()) / rounds_in_use;
  }
}

void Plan::lay_out_lanes(const Cluster& cluster) {
  for (int member = 0; member < size(); ++member) {
    const Participant& self = members_[member];
    first_lanes_.push_back(static_cast<int>(lanes_.size()));
    for (int channel = 0; channel < schedule_->channels(); ++channel) {
      for (const int i : itinerary_.connections(member, channel)) {
        const Connection& connection = schedule_->connections()[i];
        const bool sends = connection.from == member;
        const int peer = sends ? connection.to : connection.from;
        const Rank named = has_own_lane(signature_.op, size(), member, peer) ? rank_of(peer) : kNoRank;
        const int index =
            self.probe->lane_index(self.slot, channel, named, cluster.transport(self.rank, rank_of(peer)));

        auto lane =
            std::ranges::find(lanes_.begin() + first_lanes_.back(), lanes_.end(), index, &LaneShare::index);
        if (lane == lanes_.end()) lane = lanes_.insert(lane, {member, index});
        (sends ? paths_[i].send_lane : paths_[i].receive_lane) = static_cast<int>(lane - lanes_.begin());
        ++(sends ? lane->sending_connections : lane->receiving_connections);
        if (sends) lane->bytes += bytes_of(connection);
      }
    }
  }
  first_lanes_.push_back(static_cast<int>(lanes_.size()));
}

}  // namespace faultline::sim
