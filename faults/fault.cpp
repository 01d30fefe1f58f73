#include "faultline/faults/fault.hpp"

#include "faultline/faults/common_settings.hpp"

namespace faultline {

Ranks ranks_hit_by(const Fault& fault, const Cluster& cluster) {
  const bool has_target = fault.target.kind != Target::Kind::kRanks || !fault.target.ranks.empty();
  if (fault.kind->hits_all_ranks || (fault.kind->needs_no_target && !has_target))
    return all_ranks(cluster.ranks());
  if (fault.target.kind == Target::Kind::kNode) return cluster.ranks_on_node(fault.target.index);
  if (fault.target.kind == Target::Kind::kSwitch) return cluster.ranks_on_leaf(fault.target.index);
  if (component_of(fault) != Component::kNic) return fault.target.ranks;
  Ranks behind;
  for (const Rank rank : fault.target.ranks) behind = united(behind, cluster.ranks_sharing_nic_with(rank));
  return behind;
}

Component component_of(const Fault& fault) {
  if (fault.kind->site != Site::kLink || fault.kind->component == Component::kGpu) return fault.kind->component;
  if (fault.target.kind == Target::Kind::kSwitch) return Component::kSwitch;
  return link_of(fault.settings) == Transport::kNvlink ? Component::kNvlink : Component::kNic;
}

std::optional<Activity> activity_of(const Fault& fault) {
  const int place = fault.settings.choice<int>(kStallsAt);
  return place > 0 ? std::optional(static_cast<Activity>(place - 1)) : fault.during;
}

FaultCycle cycle_of(const Fault& fault) {
  return fault.kind->cycle != nullptr ? fault.kind->cycle(fault.settings) : FaultCycle{};
}

}  // namespace faultline
