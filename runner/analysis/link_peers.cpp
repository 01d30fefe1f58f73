#include "faultline/runner/analysis/link_peers.hpp"

namespace faultline {

LinkPeers::LinkPeers(const Scenario& scenario) : cluster_(scenario.cluster) {
  for (const Fault& fault : scenario.faults) {
    if (fault.kind->site != Site::kLink) continue;
    for (const Rank rank : ranks_hit_by(fault, cluster_)) peers_.try_emplace(rank);
  }
}

void LinkPeers::receive(const Report& report, const Manifest& manifest) {
  const auto known = peers_.find(report.rank);
  if (known == peers_.end()) return;
  const auto note = [&](Transport transport, Rank peer) {
    if (peer != kNoRank && peer != report.rank) known->second[static_cast<std::size_t>(transport)].insert(peer);
  };
  for (const CommunicatorReport& communicator : report.communicators) {
    for (const Lane& lane : communicator.lanes) note(lane.transport, lane.peer);
    // Not every probe sees lanes, but a pair has only one link.
    const Ranks& members = manifest.communicators[communicator.id].ranks;
    if (members.size() != 2) continue;
    for (const Rank member : members) note(cluster_.transport(members[0], members[1]), member);
  }
}

Ranks LinkPeers::of(const Injected& fault) const {
  if (!fault.link) return {};
  std::vector<Rank> all;
  for (const Rank rank : fault.ranks) {
    for (const Rank peer : peers_.at(rank)[static_cast<std::size_t>(*fault.link)]) {
      const Ranks end = fault.link == Transport::kNic ? cluster_.ranks_sharing_nic_with(peer) : Ranks{peer};
      all.insert(all.end(), end.begin(), end.end());
    }
  }
  return sorted_set(std::move(all));
}

}  // namespace faultline
