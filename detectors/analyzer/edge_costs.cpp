#include "faultline/detectors/analyzer/edge_costs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "faultline/core/random.hpp"
#include "faultline/core/statistics.hpp"
#include "faultline/detectors/analyzer/link_blame.hpp"
#include "faultline/detectors/analyzer/thresholds.hpp"

namespace faultline::analyzer {

void EdgeCosts::read_lanes(Rank rank, const Window& window) {
  const Manifest& manifest = view_.manifest();
  std::vector<WatchedEdge>& edges = edges_[rank];
  std::vector<Sent> totals(edges.size());
  for (const CommunicatorReport& communicator : view_.report(rank).communicators) {
    for (const Lane& lane : communicator.lanes) {
      if (lane.peer == kNoRank || lane.counters.bytes_sent == 0) continue;
      auto edge = std::ranges::find_if(edges, [&](const WatchedEdge& known) {
        return known.to == lane.peer && known.communicator == communicator.id;
      });
      if (edge == edges.end()) edge = edges.insert(edge, {communicator.id, rank, lane.peer, lane.transport});
      totals.resize(edges.size());
      totals[edge - edges.begin()].add(lane.counters);
    }
  }
  for (std::size_t i = 0; i < edges.size(); ++i) {
    WatchedEdge& edge = edges[i];
    edge.bytes = 0;
    const Sent before = std::exchange(edge.total, totals[i]);
    if (!window.is_valid || edge.total.bytes <= before.bytes || edge.total.wire < before.wire) continue;
    const Sent sent = edge.total.since(before);
    if (sent.bytes < kLeastMessage * sent.messages) continue;
    int size = 0;
    if (const double resolution = manifest.sight.wire_resolution; resolution > 0) {
      // A healthy link's samples may show no time at all, so the cost counts in what they can resolve.
      edge.quickest = std::min(edge.quickest, to_seconds(window.length()) / static_cast<double>(sent.bytes));
      edge.over_cohort = static_cast<float>(std::log1p(sent.cost() / edge.quickest / resolution));
    } else if (sent.wire > 0s) {
      edge.over_cohort = static_cast<float>(std::log(sent.cost()));
      edge.sensitivity = static_cast<float>(sent.message_size() / (sent.message_size() + kBytesInALatency));
      // Latency makes a byte of a small message dearer, so only like sizes are compared.
      size = std::bit_width(sent.bytes / std::max<std::uint64_t>(sent.messages, 1) * 3);
    } else {
      continue;
    }
    edge.bytes = static_cast<float>(sent.bytes);
    const std::size_t label = std::hash<std::string>{}(manifest.communicators[edge.communicator].label);
    cohorts_[hash_of(label, edge.transport, manifest.ranks[rank].role, manifest.ranks[edge.to].role, size)]
        .edges.push_back(&edge);
  }
}

void EdgeCosts::price(Cohort& cohort) const {
  // Among few edges, a set-up or a pause in the first window skews all, so a much cheaper second one replaces it.
  const bool is_second = cohort.windows == 1 && cohort.edges.size() < kFewestToCompare;
  std::vector<double> costs;
  for (WatchedEdge* edge : cohort.edges) {
    const auto cost = static_cast<float>(edge->over_cohort - cohort.usual_cost);
    if (is_second && cost < edge->usual - kLeastExcessOfSetUp) edge->usual = cost;
    costs.push_back(edge->usual);
  }
  // Edges learn against the reference, which is taken from them. Without this anchor the two drift apart for ever.
  double anchor = quantile(costs, 0.25);
  if (is_second) {
    for (WatchedEdge* edge : cohort.edges) edge->usual -= static_cast<float>(anchor);
    cohort.usual_cost += std::exchange(anchor, 0);
  }
  std::ranges::transform(cohort.edges, costs.begin(),
                         [](const WatchedEdge* edge) { return edge->over_cohort - edge->usual; });
  const double now = quantile(costs, 0.25) + anchor;
  const bool is_quiet = costs.size() >= kFewestToCompare && quantile(costs, 0.75) + anchor - now < kQuietScatter;
  if (cohort.windows == 0) cohort.usual_cost = now;
  const double most_change = costs.size() >= kFewestToCompare ? std::log(kMostCommonChange) : 0;
  const double reference = cohort.usual_cost + std::clamp(now - cohort.usual_cost, 0.0, most_change);
  if (now - cohort.usual_cost < std::log(slow_link_))
    cohort.usual_cost +=
        std::max<double>(now - cohort.usual_cost, -kMostRelief) / std::min(++cohort.windows, kLongestMemory);

  // Some edges always cost more, as those that share an uplink do. That is allowed for as far as it also holds for
  // edges that one bad port cannot explain.
  std::vector<double> usuals;
  for (WatchedEdge* edge : cohort.edges) {
    edge->over_cohort -= static_cast<float>(reference);
    usuals.push_back(edge->observations > 0 ? edge->usual : edge->over_cohort);
  }
  const WatchedEdge& worst = *cohort.edges[std::ranges::max_element(usuals) - usuals.begin()];
  const auto port = [&](Rank rank) { return port_of(view_.manifest(), rank, worst.transport); };
  double ceiling = HUGE_VAL;
  for (const Rank end : {worst.from, worst.to}) {
    double highest = 0;
    for (std::size_t i = 0; i < usuals.size(); ++i) {
      if (port(cohort.edges[i]->from) != port(end) && port(cohort.edges[i]->to) != port(end))
        highest = std::max(highest, usuals[i]);
    }
    ceiling = std::min(ceiling, highest);
  }
  for (std::size_t i = 0; i < usuals.size(); ++i) {
    WatchedEdge& edge = *cohort.edges[i];
    edge.excess = edge.over_cohort - static_cast<float>(std::min(usuals[i], ceiling + std::log(kPeerMargin)));
    // The error of a short past would be scaled up too.
    const float most_scaling =
        is_quiet ? kMostQuietScaling
                 : std::clamp(std::sqrt(static_cast<float>(edge.observations)), 1.0F, kMostScaling);
    const float on_bytes =
        std::log1p(std::expm1(std::abs(edge.excess)) * std::min(1 / edge.sensitivity, most_scaling));
    edge.excess = edge.excess < 0 ? -std::min(on_bytes, kMostRelief)
                                  : std::max(edge.excess, std::min(on_bytes, 0.9F * kOutage));
    edge.recent_excess += (edge.excess - edge.recent_excess) / 3;
  }
}

void EdgeCosts::measure(const Window& window) {
  for (auto& [key, cohort] : cohorts_) cohort.edges.clear();
  for (Rank rank = 0; rank < view_.ranks(); ++rank) read_lanes(rank, window);
  for (auto& [key, cohort] : cohorts_) {
    if (!cohort.edges.empty()) price(cohort);
  }
}

void EdgeCosts::learn(WatchedEdge& edge) {
  const float change = edge.over_cohort - edge.usual;
  const int seen = std::min(++edge.observations, kLongestMemory);
  edge.usual +=
      (seen == 1 ? change : std::clamp(change, -kMostRelief, kMostLearnedRise)) / static_cast<float>(seen);
}

}  // namespace faultline::analyzer
