#pragma once

#include "faultline/core/cluster.hpp"

namespace faultline {

/// All that the cost of a call depends on: a group's shape, and its hardware.
struct Topology {
  int members = 1;
  int domains = 1;
  int fewest_in_domain = 1;
  int most_in_domain = 1;
  int rails = 1;  ///< NICs that every domain of the group can use at once
  bool changes_leaf = false;
  bool changes_rail = false;  ///< from its first member to its last
  bool mixes_vendors = false;
  Gpu gpu;  ///< of the member with the slowest NVLink port
  Nic nic;
  Duration spine_latency{};

  bool crosses_network() const { return domains > 1; }
};

Topology topology_of(const Cluster& cluster, const Ranks& ranks);

}  // namespace faultline
