#include "faultline/core/network.hpp"

namespace faultline {

Network::Network(const Cluster& cluster)
    : cluster_(cluster),
      first_nic_link_(2 * cluster.ranks()),
      first_uplink_(first_nic_link_ + 2 * cluster.nics()),
      shares_(first_uplink_ + 2 * cluster.leaves(), 1.0) {}

std::array<LinkId, 2> Network::port_links(Rank rank, Transport transport) const {
  const LinkId outbound = transport == Transport::kNvlink ? 2 * rank : first_nic_link_ + 2 * cluster_.nic_of(rank);
  return {outbound, outbound + 1};
}

Route Network::route(Rank from, Rank to) const {
  const Transport transport = cluster_.transport(from, to);
  Route route;
  route.add(port_links(from, transport)[0]);
  // Without oversubscription an uplink carries whatever its NICs can, so it never decides a rate.
  if (transport == Transport::kNic && cluster_.fabric.oversubscription > 1 &&
      cluster_.leaf_of(from) != cluster_.leaf_of(to)) {
    route.add(uplinks(cluster_.leaf_of(from))[0]);
    route.add(uplinks(cluster_.leaf_of(to))[1]);
  }
  route.add(port_links(to, transport)[1]);
  return route;
}

Bandwidth Network::nominal(LinkId link) const {
  if (link < first_nic_link_) return cluster_.gpu.nvlink_bandwidth;
  return link < first_uplink_ ? cluster_.nic.bandwidth : cluster_.uplink_bandwidth();
}

bool Network::set_share(LinkId link, double share) {
  if (shares_[link] == share) return false;
  shares_[link] = share;
  ++version_;
  return true;
}

}  // namespace faultline
