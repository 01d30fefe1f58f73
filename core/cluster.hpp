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

/// How flows choose among a leaf's links to the spine: packet by packet, or each by a hash of its ends.
enum class Routing { kAdaptive, kEcmp };
constexpr auto names_of(Routing) { return name_list("adaptive", "ecmp"); }

enum class CrossVendor { kDirect, kHostStaged };
constexpr auto names_of(CrossVendor) { return name_list("direct", "host_staged"); }

/// NCCL's ways to frame data: flags among the data, which is quick and wasteful, or fences around it.
enum class Protocol { kLl, kLl128, kSimple };
constexpr auto names_of(Protocol) { return name_list("ll", "ll128", "simple"); }
inline constexpr std::array kProtocols{Protocol::kLl, Protocol::kLl128, Protocol::kSimple};

struct Nic {
  int per_node = 8;
  Bandwidth bandwidth{50e9};
  Duration latency = 5us;         ///< of one small message between two NICs of one leaf switch
  double efficiency = 0.975;      ///< the share of the line rate that a ring reaches
  double send_efficiency = 0.91;  ///< the same for sends and all-to-alls
  /// The least time between two steps of a ring, which the host's proxy thread posts one by one. By Protocol.
  std::array<Duration, 3> step_time{1500ns, 7us, 17us};
  Duration send_time = 5us;  ///< the same between two sends of an all-to-all
  Duration
      handshake{};  ///< added to a step whose message is too large to be sent eagerly, where a fabric has that
  // These two steer NCCL's choice, and cost nothing themselves.
  bool allows_ll128 = true;       ///< only where a GPU and its NIC share a PCIe switch
  Duration tuner_overhead = 1us;  ///< NCCL_NET_OVERHEAD; twice this on AMD hosts

  Bandwidth peer_bandwidth{25e9};  ///< the most that one send gets, as NCCL gives it only two channels

  /// Somebody has measured the fabric, and so replaced our assumptions.
  bool is_calibrated() const {
    const Nic assumed;
    return latency != assumed.latency || efficiency != assumed.efficiency || step_time != assumed.step_time;
  }
};

/// What data meets when it is staged through host memory, besides PCIe.
struct Host {
  Bandwidth socket_bandwidth{5.25e9};  ///< of one rank's TCP stream
  Bandwidth reduce_bandwidth{10e9};    ///< of one core
  Duration latency = 50us;
};

/// Nodes with one kind of GPU.
struct Pool {
  int nodes = 1;
  Gpu gpu = gpu_preset("h100");
};

/// Leaf switches under a non-blocking spine. In a rail fabric, NIC i of each node hangs on a leaf of rail i; in
/// a fat tree, all NICs of a node hang on one leaf.
struct Fabric {
  FabricKind kind = FabricKind::kRail;
  int nodes_per_leaf = 32;
  double oversubscription = 1;   ///< a leaf's bandwidth towards its nodes over that towards the spine
  Duration spine_latency = 1us;  ///< added to a message that changes leaf
  Routing routing = Routing::kAdaptive;

  /// Otherwise a leaf's uplinks carry whatever its NICs can, and never decide a rate.
  bool can_block() const { return oversubscription > 1 || routing == Routing::kEcmp; }
};

/// The hardware, and where each rank sits in it: rank r has GPU r, counted node by node.
struct Cluster {
  std::vector<Pool> pools{Pool{}};  ///< those of one vendor are neighbours, and no NVLink domain spans two
  int gpus_per_node = 8;
  int nvlink_domain = 8;
  Nic nic;
  Fabric fabric;
  CrossVendor cross_vendor = CrossVendor::kDirect;
  Host host;
  double power_headroom = 0;      ///< how far above TDP a rack can feed a GPU
  int spare_gpus_per_domain = 0;  ///< that a domain has beyond `nvlink_domain`, and that no rank runs on
  bool is_scattered = false;      ///< then `fabric` has one node on each leaf

  int nodes() const;
  int ranks() const { return nodes() * gpus_per_node; }
  int nics() const { return nodes() * nic.per_node; }
  int rails() const { return fabric.kind == FabricKind::kRail ? nic.per_node : 1; }
  int leaves() const { return (nodes() + fabric.nodes_per_leaf - 1) / fabric.nodes_per_leaf * rails(); }

  int pool_of(Rank rank) const;
  const Gpu& gpu_of(Rank rank) const { return pools[pool_of(rank)].gpu; }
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

  bool is_staged(Rank from, Rank to) const {
    return cross_vendor == CrossVendor::kHostStaged && gpu_of(from).vendor != gpu_of(to).vendor;
  }

  Duration latency(Rank from, Rank to) const;

  /// Of all of one leaf's links to the spine together.
  Bandwidth uplink_bandwidth() const;

  /// A copy to the host, a socket, a reduction on the CPU and a copy to the GPU, one after the other.
  Bandwidth staging_bandwidth(Rank rank) const;

  Ranks ranks_on_node(int node) const;
  Ranks ranks_on_leaf(int leaf) const;
  Ranks ranks_sharing_nic_with(Rank rank) const;
};

}  // namespace faultline
