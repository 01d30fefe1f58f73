#pragma once

#include "faultline/core/gpu.hpp"
#include "faultline/core/names.hpp"
#include "faultline/core/ranks.hpp"
#include "faultline/core/units.hpp"

namespace faultline {

/// How two ranks reach each other, and so also the two ports that a rank has.
enum class Transport : std::uint8_t { kNic, kNvlink };
constexpr auto names_of(Transport) { return name_list("nic", "nvlink"); }
inline constexpr std::array kTransports{Transport::kNic, Transport::kNvlink};

enum class FabricKind { kRail, kFatTree };
constexpr auto names_of(FabricKind) { return name_list("rail", "fat_tree"); }

struct Nic {
  int per_node = 8;
  Bandwidth bandwidth{50e9};
  Duration latency = 5us;  ///< of one message between two NICs of one leaf switch
};

/// Leaf switches under a non-blocking spine. In a rail fabric, NIC i of each node hangs on a leaf of rail i; in
/// a fat tree, all NICs of a node hang on one leaf.
struct Fabric {
  FabricKind kind = FabricKind::kRail;
  int nodes_per_leaf = 32;
  double oversubscription = 1;   ///< a leaf's bandwidth towards its nodes over that towards the spine
  Duration spine_latency = 1us;  ///< added to a message that changes leaf
};

/// The hardware, and where each rank sits in it: rank r has GPU r, counted node by node.
struct Cluster {
  int nodes = 1;
  int gpus_per_node = 8;
  Gpu gpu = gpu_preset("h100");
  int nvlink_domain = 8;
  Nic nic;
  Fabric fabric;
  double power_headroom = 0;  ///< how far above TDP a rack can feed a GPU

  int ranks() const { return nodes * gpus_per_node; }
  int nics() const { return nodes * nic.per_node; }
  int rails() const { return fabric.kind == FabricKind::kRail ? nic.per_node : 1; }
  int leaves() const { return (nodes + fabric.nodes_per_leaf - 1) / fabric.nodes_per_leaf * rails(); }

  int node_of(Rank rank) const { return rank / gpus_per_node; }
  int domain_of(Rank rank) const { return rank / nvlink_domain; }

  /// Neighbouring GPUs share a NIC where a node has fewer NICs than GPUs.
  int nic_of(Rank rank) const {
    return node_of(rank) * nic.per_node + rank % gpus_per_node * nic.per_node / gpus_per_node;
  }

  int leaf_of(Rank rank) const { return node_of(rank) / fabric.nodes_per_leaf * rails() + nic_of(rank) % rails(); }

  Transport transport(Rank from, Rank to) const {
    return domain_of(from) == domain_of(to) ? Transport::kNvlink : Transport::kNic;
  }

  Duration latency(Rank from, Rank to) const;
  Bandwidth uplink_bandwidth() const;

  Ranks ranks_on_node(int node) const;
  Ranks ranks_on_leaf(int leaf) const;
  Ranks ranks_sharing_nic_with(Rank rank) const;
};

}  // namespace faultline
