#include "faultline/detectors/analyzer/slow_sockets.hpp"

#include <utility>

#include <fmt/core.h>

#include "faultline/detectors/analyzer/link_blame.hpp"

namespace faultline::analyzer {
namespace {

constexpr double kLeastSlowdown = 2;
constexpr double kLeastExtraShare = 0.05;

// An edge is confirmed by this many slow windows among the last few. A flapping link has good windows too.
constexpr int kSlowWindows = 3;
constexpr std::size_t kRecentWindows = 5;

int slow_windows_in(const Recent<8>& extra_shares, double least) {
  int slow = 0;
  for (std::size_t age = 0; age < std::min(extra_shares.size(), kRecentWindows); ++age)
    slow += extra_shares.ago(age) >= least ? 1 : 0;
  return slow;
}

}  // namespace

void SlowSockets::observe(const Report& report) {
  for (const CommunicatorReport& communicator : report.communicators) {
    const CommunicatorReport* earlier = view_.report(report.rank).communicator(communicator.id);
    if (earlier == nullptr) continue;
    for (const Lane& lane : communicator.lanes) {
      const auto before = std::ranges::lower_bound(earlier->lanes, lane.channel, {}, &Lane::channel);
      if (before == earlier->lanes.end() || before->channel != lane.channel || lane.peer == kNoRank) continue;
      Sent& sent = edges_[{report.rank, lane.peer}].sent;
      sent.bytes += lane.counters.bytes_sent - before->counters.bytes_sent;
      sent.wire += lane.counters.wire - before->counters.wire;
    }
  }
}

void SlowSockets::close_window(Duration length) {
  // An edge with no past is compared with the job's faster edges, among those that carry real loads.
  std::uint64_t most_bytes = 0;
  for (const auto& [ends, edge] : edges_) most_bytes = std::max(most_bytes, edge.sent.bytes);
  std::vector<double> costs;
  for (const auto& [ends, edge] : edges_) {
    if (edge.sent.bytes > most_bytes / 8) costs.push_back(edge.sent.cost());
  }
  for (auto& [ends, edge] : edges_) {
    // An outage counts once bytes move again. If they never do, it is a hang.
    if (edge.sent.bytes == 0) continue;
    const Sent sent = std::exchange(edge.sent, {});
    const double usual = edge.usual_costs.size() > 0 ? edge.usual_costs.median() : quantile(costs, 0.25);
    const bool is_slower = sent.cost() > usual * std::max(kLeastSlowdown, settings_.slow_link);
    const double extra =
        is_slower ? (sent.cost() - usual) * static_cast<double>(sent.bytes) / to_seconds(length) : 0;
    edge.extra_shares.push(extra);
    if (extra < kLeastExtraShare / 2) edge.usual_costs.push(sent.cost());

    const int doubtful = slow_windows_in(edge.extra_shares, kLeastExtraShare / 2);
    if (doubtful == 1) edge.suspect_since = window_began_at_;
    edge.is_suspect = doubtful >= 2;
    edge.is_confirmed = edge.is_suspect && (edge.is_confirmed ||
                                            slow_windows_in(edge.extra_shares, kLeastExtraShare) >= kSlowWindows);
  }
}

Findings SlowSockets::find(Duration now) {
  if (now - window_began_at_ >= settings_.window) {
    close_window(now - window_began_at_);
    window_began_at_ = now;
  }
  LinkEvidence evidence;
  std::vector<const Watched*> suspects;
  for (const auto& [ends, edge] : edges_) {
    if (!edge.is_suspect) continue;
    evidence.bad_edges.push_back({ends.first, ends.second});
    suspects.push_back(&edge);
  }
  Findings findings;
  Ranks reported;
  for (const LinkCulprit& culprit : blame_links(view_, evidence)) {
    const auto share_of = [&](int edge) {
      return suspects[edge]->extra_shares.quantile_of_last(kRecentWindows, 0.75);
    };
    const int worst = std::ranges::max(
        culprit.edges, {}, [&](int edge) { return std::pair(suspects[edge]->is_confirmed, share_of(edge)); });
    // Another slow edge may yet show which end it is. And as a fault ends, its last edge is no new fault.
    const bool may_become_clear = culprit.is_ambiguous && !std::ranges::includes(reported_, culprit.ranks) &&
                                  (overlap(reported_, culprit.ranks) ||
                                   now - suspects[worst]->suspect_since < (kSlowWindows + 2) * settings_.window);
    if (may_become_clear && overlap(reported_, culprit.ranks)) reported = united(reported, reported_);
    if (!suspects[worst]->is_confirmed || may_become_clear) continue;
    reported = united(reported, culprit.ranks);
    findings.push_back(
        {.fault_class = FaultClass::kS2,
         .ranks = culprit.ranks,
         .component = culprit.component,
         .since = suspects[worst]->suspect_since,
         .evidence = as_sentence(
             fmt::format("{} is slow: data from rank {} to rank {} waits for the wire {:.0f}% of the time more "
                         "than usual, though "
                         "the receiver has room; {}",
                         culprit.name, evidence.bad_edges[worst].from, evidence.bad_edges[worst].to,
                         100 * std::min(share_of(worst), 1.0),
                         culprit.is_ambiguous ? "the evidence fits either end, so test both"
                                              : "check its link speed, its error counters and foreign traffic")),
         .is_ambiguous = culprit.is_ambiguous});
  }
  reported_ = std::move(reported);
  return findings;
}

}  // namespace faultline::analyzer
