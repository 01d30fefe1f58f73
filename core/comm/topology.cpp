#include "faultline/core/comm/topology.hpp"

#include <algorithm>

#include "faultline/core/comm/placement.hpp"

namespace faultline {

Topology topology_of(const Cluster& cluster, const Ranks& ranks) {
  const Placement placement(cluster, ranks);
  const auto port_rate = [&](Rank rank) { return cluster.gpu_of(rank).nvlink_bandwidth.bytes_per_second; };
  const auto leaf_group = [&](Rank rank) { return cluster.node_of(rank) / cluster.fabric.nodes_per_leaf; };
  Topology topology{.members = placement.members(),
                    .domains = placement.domains(),
                    .fewest_in_domain = placement.members(),
                    .rails = placement.rails(),
                    .changes_leaf = leaf_group(ranks.front()) != leaf_group(ranks.back()),
                    .changes_rail = cluster.nic_of(ranks.front()) % cluster.rails() !=
                                    cluster.nic_of(ranks.back()) % cluster.rails(),
                    .mixes_vendors = cluster.gpu_of(ranks.front()).vendor != cluster.gpu_of(ranks.back()).vendor,
                    .gpu = cluster.gpu_of(std::ranges::min(ranks, {}, port_rate)),
                    .nic = cluster.nic,
                    .spine_latency = cluster.fabric.spine_latency};
  for (int domain = 0; domain < placement.domains(); ++domain) {
    topology.fewest_in_domain = std::min(topology.fewest_in_domain, placement.members_in(domain));
    topology.most_in_domain = std::max(topology.most_in_domain, placement.members_in(domain));
  }
  return topology;
}

}  // namespace faultline
