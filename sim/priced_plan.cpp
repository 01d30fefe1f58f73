#include "faultline/sim/priced_plan.hpp"

#include <utility>

namespace faultline::sim {

const PricedPlan::Price& PricedPlan::reprice(const Network& network) {
  std::vector<std::pair<LinkId, double>> shares;
  for (const Load& load : loads()) {
    if (network.share(load.link) < 1) shares.emplace_back(load.link, network.share(load.link));
  }
  const auto [entry, is_new] = prices_.try_emplace(shares);
  Price& price = entry->second;
  if (is_new) {
    price.profile = profile_of(*this, network);
    for (const auto& [link, share] : shares) {
      price.impaired.push_back(link);
      price.is_cut = price.is_cut || share == 0;
    }
  }
  network_version_ = network.version();
  current_ = &price;
  return price;
}

void PricedPlan::start_deferring(const Profile& profile) {
  credit_deferred();
  deferred_.resize(size());
  deferred_profile_ = &profile;
}

void PricedPlan::defer_contention(const Profile& profile, const std::vector<Duration>& by_load) {
  if (by_load.empty()) return;
  if (deferred_profile_ != &profile) start_deferring(profile);
  deferred_contention_.resize(by_load.size());
  for (std::size_t load = 0; load < by_load.size(); ++load) deferred_contention_[load] += by_load[load];
}

void PricedPlan::credit_deferred() {
  if (deferred_profile_ == nullptr) return;
  std::vector<Duration> extra_wire;
  if (!deferred_contention_.empty()) add_delays_to_lanes(deferred_contention_, extra_wire);
  deferred_contention_.clear();
  for (int member = 0; member < size(); ++member) {
    if (deferred_[member].ops == 0) continue;
    const auto [ops, delay] = std::exchange(deferred_[member], {});
    for (int lane = first_lane_of(member); lane < first_lane_of(member + 1); ++lane)
      counters(lane) +=
          credit_of(lane, *deferred_profile_).total(ops, delay, extra_wire.empty() ? 0s : extra_wire[lane]);
  }
  deferred_profile_ = nullptr;
}

LaneCredit PricedPlan::credit_of(int lane, const Profile& profile) const {
  const LaneShare& share = lanes()[lane];
  const Profile::LaneTimes& times = profile.lanes[lane];
  const std::uint64_t messages = schedule().messages_per_connection();
  const std::uint64_t sends = messages * share.sending_connections;
  const std::uint64_t receives = messages * share.receiving_connections;
  return {share.index,
          share.sending_connections,
          share.is_on_nic,
          {.sends_posted = sends,
           .sends_started = sends,
           .sends_done = sends,
           .receives_posted = receives,
           .receives_done = receives,
           .bytes_sent = share.bytes,
           .gpu_wait = times.gpu_wait,
           .peer_wait = times.peer_wait,
           .wire = times.wire}};
}

}  // namespace faultline::sim
