#include "faultline/core/job/job.hpp"

#include <fmt/core.h>

namespace faultline {

Ranks Job::members() const {
  return those_of(all_ranks(rank_count()), [&](Rank rank) { return has(rank); });
}

std::vector<int> Job::communicators_of(Rank rank) const {
  std::vector<int> ids;
  for (int slot = 0; slot < slots; ++slot) {
    if (communicator_of(rank, slot) != kNone) ids.push_back(communicator_of(rank, slot));
  }
  std::ranges::sort(ids);
  return ids;
}

int Job::slot_of(Rank rank, int communicator) const {
  for (int slot = 0; slot < slots; ++slot) {
    if (communicator_of(rank, slot) == communicator) return slot;
  }
  return kNone;
}

Call Job::call_of(Rank rank, const Exchange& exchange) const {
  if (communicator_of(rank, exchange.slot) == kNone) return {exchange.signature};
  const CommunicatorInfo& group = communicators[communicator_of(rank, exchange.slot)];
  return call_among(group.ranks, group.member_of(rank), exchange);
}

Manifest Job::manifest(Duration period) const {
  const Bandwidth slowest_nvlink = topology_of(cluster, all_ranks(rank_count())).gpu.nvlink_bandwidth;
  Manifest manifest{.period = period,
                    .oversubscription = cluster.fabric.oversubscription,
                    .hashes_routes = cluster.fabric.routing == Routing::kEcmp,
                    .port_speeds = {cluster.nic.bandwidth.bytes_per_second, slowest_nvlink.bytes_per_second},
                    .communicators = communicators};
  for (int node = 0; node < cluster.nodes(); ++node) {
    manifest.hosts.push_back(fmt::format("node{}", node));
    if (cluster.pools.size() > 1)
      manifest.nvlink_speeds.push_back(
          cluster.gpu_of(node * cluster.gpus_per_node).nvlink_bandwidth.bytes_per_second);
  }
  for (Rank rank = 0; rank < rank_count(); ++rank) {
    manifest.ranks.push_back({.host = cluster.node_of(rank),
                              .gpu = rank % cluster.gpus_per_node,
                              .nic = cluster.nic_of(rank),
                              .leaf = cluster.leaf_of(rank),
                              .role = ranks[rank].role});
  }
  return manifest;
}

}  // namespace faultline
