#include "faultline/engine/plan.hpp"

#include <algorithm>
#include <unordered_map>

#include "faultline/engine/profile.hpp"

namespace faultline::engine {

Plan::Plan(std::unique_ptr<Schedule> schedule, const Signature& signature, std::vector<Rank> ranks,
           const Network& network)
    : signature_(signature),
      ranks_(std::move(ranks)),
      schedule_(std::move(schedule)),
      schedule_index_(*schedule_),
      paths_(schedule_->connections().size()) {
  lay_out_routes(network);
  lay_out_lanes(network.cluster());
  spread_latency();
}

void Plan::spread_latency() {
  // The latency includes a pipeline's filling, of which the schedule's own dependencies cause a part.
  constexpr double kLeastShare = 0.05;
  const bool is_pipelined = schedule_->rounds() > schedule_->messages_per_connection();
  const Duration filling = is_pipelined ? nominal_duration(*this) - busiest_link_ : 0s;
  const Duration latency = schedule_->overheads().latency;
  const Duration left = std::clamp(latency - filling, scaled(latency, kLeastShare), latency);
  message_latency_ = std::max(scaled(left, 1.0 / std::max(schedule_->rounds(), 1)), Duration{1});
}

void Plan::lay_out_routes(const Network& network) {
  std::unordered_map<LinkId, int> load_of;
  std::vector<std::pair<int, int>> first_rounds;  // by load: the earliest and the latest
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const Connection& connection = schedule_->connections()[i];
    const Rank from = rank_of(connection.from);
    const Rank to = rank_of(connection.to);
    paths_[i].inflation =
        schedule_->overheads().inflation[static_cast<std::size_t>(network.cluster().transport(from, to))];
    for (const LinkId link : network.route(from, to, connection.channel)) {
      const auto [entry, is_new] = load_of.try_emplace(link, static_cast<int>(loads_.size()));
      if (is_new) {
        loads_.push_back({link, network.kind_of(link), network.nominal(link)});
        first_rounds.emplace_back(connection.first_round, connection.first_round);
      }
      auto& [earliest, latest] = first_rounds[entry->second];
      earliest = std::min(earliest, connection.first_round);
      latest = std::max(latest, connection.first_round);
      loads_[entry->second].bytes += static_cast<double>(bytes_of(connection)) * paths_[i].inflation;
      ++loads_[entry->second].connections;
      paths_[i].loads.add(entry->second);
    }
  }
  // A pipeline leaves each link idle while it fills and drains. But ops that share links run in step, and idle
  // together.
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    busiest_link_ = std::max(busiest_link_, from_seconds(loads_[i].bytes / loads_[i].nominal.bytes_per_second));
    const int rounds_in_use =
        first_rounds[i].second - first_rounds[i].first + schedule_->messages_per_connection();
    loads_[i].bytes *= static_cast<double>(schedule_->rounds()) / rounds_in_use;
  }
}

std::vector<LinkId> Plan::links_among(std::span<const Rank> ranks, const Network& network) const {
  std::vector<LinkId> links(loads_.size(), -1);
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    if (std::ranges::none_of(paths_[i].loads, [&](int load) { return links[load] < 0; })) continue;
    const Connection& connection = schedule_->connections()[i];
    const int* load = paths_[i].loads.begin();
    for (const LinkId link : network.route(ranks[connection.from], ranks[connection.to], connection.channel))
      links[*load++] = link;
  }
  return links;
}

void Plan::lay_out_lanes(const Cluster& cluster) {
  first_lanes_.reserve(ranks_.size() + 1);
  for (int member = 0; member < size(); ++member) {
    first_lanes_.push_back(static_cast<int>(lanes_.size()));
    for (int channel = 0; channel < schedule_->channels(); ++channel) {
      const auto first_of_channel = std::ssize(lanes_);
      for (const int i : schedule_index_.connections(member, channel)) {
        const Connection& connection = schedule_->connections()[i];
        const bool sends = connection.from == member;
        const int peer = sends ? connection.to : connection.from;
        const int named = schedule_->has_own_lane(member, peer) ? peer : kManyPeers;
        const Transport transport = cluster.transport(rank_of(member), rank_of(peer));
        auto lane = std::find_if(lanes_.begin() + first_of_channel, lanes_.end(), [&](const LaneShare& each) {
          return each.peer == named && each.transport == transport;
        });
        if (lane == lanes_.end()) lane = lanes_.insert(lane, {member, channel, named, transport});
        (sends ? paths_[i].send_lane : paths_[i].receive_lane) = static_cast<int>(lane - lanes_.begin());
        ++(sends ? lane->sending_connections : lane->receiving_connections);
        if (sends) lane->bytes += bytes_of(connection);
      }
    }
  }
  first_lanes_.push_back(static_cast<int>(lanes_.size()));
}

}  // namespace faultline::engine
