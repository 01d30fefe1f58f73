#include "faultline/workloads/losses.hpp"

#include <algorithm>
#include <cmath>

#include "faultline/workloads/roles.hpp"

namespace faultline {
namespace {

// A replica that would be only this much late keeps a micro-batch.
constexpr double kToleratedDelay = 1.005;

}  // namespace

Survivors::Survivors(const Workload& workload, Losses losses)
    : workload_(workload), layout_(workload.layout), losses_(std::move(losses)) {
  for (const Rank gpu : losses_.gpus) lost_by_group_[gpu / layout_.tp].push_back(gpu);
  for (const Rank gpu : losses_.gpus) {
    double& pace = paces_.try_emplace(layout_.replica_of(gpu), 1).first->second;
    pace = std::min(pace, speedup(gpu) * degree(gpu) / layout_.tp);
  }
}

const Ranks& Survivors::lost_in_group_of(Rank rank) const {
  static const Ranks kNone;
  const auto found = lost_by_group_.find(rank / layout_.tp);
  return found == lost_by_group_.end() ? kNone : found->second;
}

bool Survivors::has(Rank rank) const {
  return losses_.empty() || (has_replica(layout_.replica_of(rank)) && !contains(losses_.gpus, rank));
}

int Survivors::sync_degree(int stage) const {
  int lowest = layout_.tp;
  for (const Rank gpu : losses_.gpus) {
    if (layout_.stage_of(gpu) == stage) lowest = std::min(lowest, degree(gpu));
  }
  return lowest;
}

double Survivors::pace_of(int replica) const {
  const auto found = paces_.find(replica);
  return found == paces_.end() ? 1 : found->second;
}

int Survivors::micro_batches_of(int replica, int healthy) const {
  return std::clamp(static_cast<int>(healthy * pace_of(replica) * kToleratedDelay), 1, healthy);
}

double Survivors::batch_share() const {
  const std::optional<Training>& training = workload_.training;
  double kept = layout_.dp - static_cast<double>(losses_.replicas.size());
  for (const auto& [replica, pace] : paces_) {
    const int healthy = training ? std::max(training->global_batch / training->micro_batch / layout_.dp, 1) : 1;
    const int shorter = micro_batches_of(replica, healthy);
    // A single micro-batch can only be made shorter.
    kept -=
        1 - (can_share_batch_by_speed(workload_) && healthy > 1 ? static_cast<double>(shorter) / healthy : pace);
  }
  return kept / layout_.dp;
}

Ranks Survivors::group_of(Rank rank, Group group) const {
  if (losses_.empty()) return layout_.group_of(rank, group);
  if (!has(rank)) return {};
  const bool is_folded = layout_.is_ep_folded && (group == Group::kEp || group == Group::kExpertDp);
  if (group == Group::kWorld || group == Group::kTp || is_folded)
    return those_of(layout_.group_of(rank, group), [&](Rank member) { return has(member); });

  // All other groups join one rank of each tensor-parallel group: the first survivors, the second, and so on.
  const int place = rank % layout_.tp - static_cast<int>(std::ranges::count_if(
                                            lost_in_group_of(rank), [&](Rank lost) { return lost < rank; }));
  if (sums_gradients(group) && place >= sync_degree(layout_.stage_of(rank))) return {};
  Ranks members;
  for (const Rank first : layout_.group_of(rank - rank % layout_.tp, group)) {
    if (!has_replica(layout_.replica_of(first))) continue;
    if (place >= degree(first)) return {};
    Rank member = first + place;
    for (const Rank lost : lost_in_group_of(first)) member += lost <= member ? 1 : 0;
    members.push_back(member);
  }
  return members;
}

}  // namespace faultline
