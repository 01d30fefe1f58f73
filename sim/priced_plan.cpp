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

void PricedPlan::credit_deferred() {
  if (deferred_profile_ == nullptr) return;
  constexpr int kAhead = 4;
  for (int member = -2 * kAhead; member < size(); ++member) {
    if (member + 2 * kAhead < size()) prefetch(participant(member + 2 * kAhead).probe->state().communicators);
    if (member + kAhead >= 0 && member + kAhead < size()) {
      const Participant& next = participant(member + kAhead);
      prefetch_elements(next.probe->state().communicators[next.slot].lanes);
    }
    if (member < 0 || deferred_[member].ops == 0) continue;
    const auto [ops, delay] = std::exchange(deferred_[member], {});
    for (int lane = first_lane_of(member); lane < first_lane_of(member + 1); ++lane)
      counters(lane) += lane_total(lane, *deferred_profile_, delay, {}, ops);
  }
  deferred_profile_ = nullptr;
}

void PricedPlan::prefetch_parts() const {
  prefetch_bytes(current_, offsetof(Price, profile) + offsetof(Profile, exits));
  prefetch_elements(deferred_);
  prefetch_elements(loads());
  prefetch_bytes(&participant(0), size() * sizeof(Participant));
}

LaneCounters PricedPlan::lane_total(int lane, const Profile& profile, Duration delay, Duration extra_wire,
                                    std::uint64_t ops) const {
  const LaneShare& share = lanes()[lane];
  const Profile::LaneTimes& times = profile.lanes[lane];
  const std::uint64_t messages = ops * schedule().messages_per_connection();
  const std::uint64_t sends = messages * share.sending_connections;
  const std::uint64_t receives = messages * share.receiving_connections;
  // Whatever delay was not spent on the wire was spent waiting for others.
  const auto count = static_cast<std::int64_t>(ops);
  const Duration waited =
      std::max(times.peer_wait * count + delay * share.sending_connections - extra_wire, Duration{});
  return {.sends_posted = sends,
          .sends_started = sends,
          .sends_done = sends,
          .receives_posted = receives,
          .receives_done = receives,
          .bytes_sent = ops * share.bytes,
          .gpu_wait = times.gpu_wait * count,
          .peer_wait = waited,
          .wire = times.wire * count + extra_wire};
}

}  // namespace faultline::sim
