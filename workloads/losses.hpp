#pragma once

#include <map>

#include "faultline/core/recovery.hpp"
#include "faultline/workloads/workload.hpp"

namespace faultline {

/// Who is left of a workload after its losses, and how they are grouped.
class Survivors {
 public:
  /// The workload must outlive it.
  Survivors(const Workload& workload, Losses losses);

  const Losses& losses() const { return losses_; }
  bool has(Rank rank) const;

  /// Of the rank's tensor-parallel group.
  int degree(Rank rank) const { return layout_.tp - static_cast<int>(lost_in_group_of(rank).size()); }

  /// The lowest degree in a pipeline stage. That many ranks of each group synchronise its gradients.
  int sync_degree(int stage) const;

  double speedup(Rank rank) const { return losses_.boost.speedup(degree(rank), layout_.tp); }

  /// The part of its batch that a replica can do in the time of a healthy step.
  double pace_of(int replica) const;

  /// The same in whole micro-batches.
  int micro_batches_of(int replica, int healthy) const;

  /// The part of the global batch that a step still trains on.
  double batch_share() const;

  /// Empty for a rank that is in no such group any more.
  Ranks group_of(Rank rank, Group group) const;

 private:
  const Ranks& lost_in_group_of(Rank rank) const;
  bool has_replica(int replica) const { return !contains(losses_.replicas, replica); }

  const Workload& workload_;
  const Layout& layout_;
  Losses losses_;
  std::map<int, Ranks> lost_by_group_;
  std::map<int, double> paces_;  ///< of the replicas that have lost a GPU
};

/// Groups whose members hold the same parameters.
constexpr bool sums_gradients(Group group) {
  return group == Group::kDp || group == Group::kDpCp || group == Group::kExpertDp || group == Group::kDpShard ||
         group == Group::kDpReplicate;
}

}  // namespace faultline
