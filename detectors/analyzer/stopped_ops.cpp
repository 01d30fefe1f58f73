#include "faultline/detectors/analyzer/stopped_ops.hpp"

#include <algorithm>
#include <set>

#include "faultline/detectors/view/waits.hpp"

namespace faultline::analyzer {
namespace {

/// Empty unless all members have come to the op, and have hung there or after it.
Ranks silent_members(const JobView& view, const CommunicatorReport& op, const Ranks& hung) {
  std::map<int, Ranks> by_host;
  std::set<int> posting_hosts;
  for (const Rank rank : view.manifest().communicators[op.id].ranks) {
    const CommunicatorReport* own = view.report(rank).communicator(op.id);
    if (own == nullptr || own->entered < op.entered || !contains(hung, rank)) return {};
    if (own->entered > op.entered || !own->is_open()) continue;
    const int host = view.manifest().ranks[rank].host;
    by_host[host].push_back(rank);
    for (const Lane& lane : own->lanes) {
      // A message that both ends have posted is stuck in a link.
      if (has_message_on_wire(view, rank, op.id, lane)) return {};
      if (has_pending_send(lane) || has_pending_receive(lane)) posting_hosts.insert(host);
    }
  }
  Ranks silent;
  for (const auto& [host, ranks] : by_host) {
    if (!posting_hosts.contains(host)) silent = united(silent, ranks);
  }
  return silent;
}

}  // namespace

std::map<int, Ranks> find_stopped_ops(const JobView& view, const Ranks& hung) {
  std::map<int, const CommunicatorReport*> oldest;
  for (const Rank rank : hung) {
    for (const CommunicatorReport& op : view.report(rank).communicators) {
      if (!op.is_open() || names_peers(op.current)) continue;
      const CommunicatorReport*& known = oldest.try_emplace(op.id, &op).first->second;
      if (op.entered < known->entered) known = &op;
    }
  }
  std::map<int, Ranks> stopped;
  for (const auto& [id, op] : oldest) {
    const Ranks ranks = silent_members(view, *op, hung);
    if (ranks.empty()) continue;
    // A GPU that has stopped in two ops is in both.
    const auto known =
        std::ranges::find_if(stopped, [&](const auto& other) { return overlap(other.second, ranks); });
    Ranks& named = known == stopped.end() ? stopped[id] = ranks : known->second;
    named = those_of(ranks, [&](Rank rank) { return contains(named, rank); });
  }
  return stopped;
}

}  // namespace faultline::analyzer
