#include "faultline/core/network.hpp"

#include <algorithm>
#include <cmath>

#include "faultline/core/random.hpp"

namespace faultline {
namespace {

/// A link to the spine is about as fast as a NIC.
int spines_of(const Cluster& cluster) {
  if (cluster.fabric.routing == Routing::kAdaptive) return 1;
  const double links = cluster.uplink_bandwidth().bytes_per_second / cluster.nic.bandwidth.bytes_per_second;
  return static_cast<int>(std::clamp(std::round(links), 1.0, 1024.0));
}

}  // namespace

Network::Network(const Cluster& cluster)
    : cluster_(cluster),
      spines_(spines_of(cluster)),
      first_nic_link_(2 * cluster.ranks()),
      first_uplink_(first_nic_link_ + 2 * cluster.nics()),
      first_staging_link_(uplink(cluster.leaves(), 0)),
      shares_(first_staging_link_ + (cluster.cross_vendor == CrossVendor::kHostStaged ? cluster.ranks() : 0),
              1.0) {}

std::array<LinkId, 2> Network::port_links(Rank rank, Transport transport) const {
  const LinkId outbound = transport == Transport::kNvlink ? 2 * rank : first_nic_link_ + 2 * cluster_.nic_of(rank);
  return {outbound, outbound + 1};
}

std::vector<LinkId> Network::uplinks(int leaf) const {
  std::vector<LinkId> links;
  for (LinkId link = uplink(leaf, 0); link < uplink(leaf + 1, 0); ++link) links.push_back(link);
  return links;
}

Route Network::route(Rank from, Rank to, int channel) const {
  const Transport transport = cluster_.transport(from, to);
  Route route;
  if (cluster_.is_staged(from, to)) route.add(first_staging_link_ + from);
  route.add(port_links(from, transport)[0]);
  if (transport == Transport::kNic && cluster_.fabric.can_block() &&
      cluster_.leaf_of(from) != cluster_.leaf_of(to)) {
    const auto spine = static_cast<int>(hash_of(from, to, channel) % spines_);
    route.add(uplink(cluster_.leaf_of(from), spine));
    route.add(uplink(cluster_.leaf_of(to), spine) + 1);
  }
  route.add(port_links(to, transport)[1]);
  return route;
}

Network::Kind Network::kind_of(LinkId link) const {
  if (link < first_uplink_) return link < first_nic_link_ ? Kind::kNvlink : Kind::kNic;
  return link < first_staging_link_ ? Kind::kUplink : Kind::kStaging;
}

Bandwidth Network::nominal(LinkId link) const {
  if (link < first_nic_link_) return cluster_.gpu_of(link / 2).nvlink_bandwidth;
  if (link < first_uplink_) return cluster_.nic.bandwidth;
  if (link < first_staging_link_) return {cluster_.uplink_bandwidth().bytes_per_second / spines_};
  return cluster_.staging_bandwidth(link - first_staging_link_);
}

bool Network::set_share(LinkId link, double share) {
  if (shares_[link] == share) return false;
  shares_[link] = share;
  return true;
}

}  // namespace faultline
