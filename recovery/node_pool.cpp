#include "faultline/recovery/node_pool.hpp"

#include <algorithm>

namespace faultline {

NodePool::NodePool(const Cluster& cluster, const Workload& workload, const RecoverySettings& settings)
    : cluster_(cluster), workload_(workload), settings_(settings) {}

std::optional<RecoveryPlan> NodePool::recover(const std::vector<Suspicion>& suspicions, Duration repaired_at) {
  const Policy& policy = *settings_.policy;
  std::optional<RecoveryPlan> whole;
  bool are_all_slow = true;
  for (const Suspicion& suspicion : suspicions) {
    if (policy.acts_on != nullptr && !policy.acts_on(suspicion, settings_.of_policies)) continue;
    const std::optional<RecoveryPlan> part = treat(suspicion, repaired_at);
    if (!part) continue;
    const RecoveryPlan before = whole.value_or(RecoveryPlan{});
    whole = {part->policy, before.restarts || part->restarts || suspicion.needs_checkpoint,
             united(before.evicted, part->evicted), united(before.renewed, part->renewed),
             united(before.suspects, suspicion.ranks)};
    are_all_slow = are_all_slow && suspicion.is_slow;
  }
  if (!whole) return whole;
  if (!are_all_slow) note_lost_state(whole->renewed);
  whole->restarts = whole->restarts || is_state_lost();
  whole->hands_over = are_all_slow && !whole->restarts;
  // Only a policy that waits for a spare comes to a plain restart; the others still go on without the hardware.
  if (whole->restarts && (policy.losses == nullptr || losses_.empty()) && !loads_from_memory())
    whole->policy = "restart";
  return whole;
}

std::optional<RecoveryPlan> NodePool::treat(const Suspicion& suspicion, Duration repaired_at) {
  if (suspicion.blame == Blame::kGpu || suspicion.blame == Blame::kNode) return take_out(suspicion, repaired_at);
  if (suspicion.is_slow) return std::nullopt;
  const bool restarts = suspicion.blame == Blame::kNobody || !settings_.policy->keeps_state ||
                        !survives_elsewhere(suspicion.ranks, losses_.replicas);
  return RecoveryPlan{"replace", restarts, {}, suspicion.ranks};
}

std::optional<RecoveryPlan> NodePool::take_out(const Suspicion& suspicion, Duration repaired_at) {
  const std::vector<Outage> before = suspicion.is_slow ? outages_ : std::vector<Outage>{};
  const std::vector<int> lost_before = losses_.replicas;
  const int most_spares_before = most_spares_in_use_;

  const bool takes_gpus = settings_.policy->takes_single_gpus && suspicion.blame == Blame::kGpu;
  for (const Rank rank : suspicion.ranks) {
    const Outage outage{cluster_.node_of(rank), takes_gpus ? rank : kNoRank, repaired_at};
    if (!is_out(outage.node, outage.gpu)) outages_.push_back(outage);
  }
  fill_holes();
  if (suspicion.is_slow && !can_run()) {
    outages_ = before;
    most_spares_in_use_ = most_spares_before;
    count_losses();
    return std::nullopt;
  }

  RecoveryPlan plan{"replace"};
  for (const Rank rank : suspicion.ranks) {
    const int node = cluster_.node_of(rank);
    const bool is_one_gpu = is_out(node, rank) && !is_out(node, kNoRank);
    plan.evicted = united(plan.evicted, is_one_gpu ? Ranks{rank} : cluster_.ranks_on_node(node));
    if (is_out(node, rank) && settings_.policy->losses != nullptr)
      plan.policy = contains(losses_.gpus, rank) ? settings_.policy->name : "drop_replica";
  }
  plan.renewed = plan.evicted;
  // A slow rank still has its own state to hand over.
  plan.restarts =
      !settings_.policy->keeps_state || (!suspicion.is_slow && !survives_elsewhere(plan.evicted, lost_before));
  return plan;
}

bool NodePool::is_out(int node, Rank gpu) const {
  return std::ranges::any_of(outages_, [&](const Outage& outage) {
    return !outage.is_filled && outage.node == node && (outage.gpu == kNoRank || outage.gpu == gpu);
  });
}

bool NodePool::survives_elsewhere(const Ranks& ranks, const std::vector<int>& lost_replicas) const {
  if (workload_.has_single_copy()) return ranks.empty();
  const Layout& layout = workload_.layout;
  return std::ranges::all_of(ranks, [&](Rank rank) {
    const int own = layout.replica_of(rank);
    for (int replica = own % layout.coupled_replicas(); replica < layout.dp;
         replica += layout.coupled_replicas()) {
      const Rank first = rank - rank % layout.tp + (replica - own) * layout.tp * layout.cp;
      const auto gone = std::ranges::lower_bound(ranks, first);
      if (!contains(lost_replicas, replica) && (gone == ranks.end() || *gone >= first + layout.tp)) return true;
    }
    return false;
  });
}

void NodePool::fill_holes() {
  count_losses();
  auto in_use = static_cast<int>(outages_.size()) - holes_;
  while (holes_ > 0 && in_use != settings_.spares && (!can_run() || settings_.spares_first)) {
    // A spare is a node, and fills all of that node's holes.
    Outage filled =
        *std::find_if(outages_.rbegin(), outages_.rend(), [](const Outage& outage) { return !outage.is_filled; });
    std::erase_if(outages_, [&](const Outage& outage) {
      if (outage.is_filled || outage.node != filled.node) return false;
      filled.until = std::max(filled.until, outage.until);
      return true;
    });
    filled.is_filled = true;
    outages_.push_back(filled);
    most_spares_in_use_ = std::max(most_spares_in_use_, ++in_use);
    count_losses();
  }
}

void NodePool::count_losses() {
  holes_ = static_cast<int>(std::ranges::count(outages_, false, &Outage::is_filled));
  if (settings_.policy->losses == nullptr) return;
  MissingHardware missing{cluster_, workload_.layout};
  for (const Outage& outage : outages_) {
    if (outage.is_filled) continue;
    if (outage.gpu == kNoRank) missing.nodes.push_back(outage.node);
    if (outage.gpu != kNoRank) missing.gpus.push_back(outage.gpu);
  }
  missing.gpus = sorted_set(std::move(missing.gpus));
  losses_ = settings_.policy->losses(missing, settings_.of_policies);
}

Duration NodePool::next_repair() const {
  return outages_.empty() ? kNever : std::ranges::min(outages_, {}, &Outage::until).until;
}

bool NodePool::finish_repairs(Duration now) {
  const int holes = holes_;
  const Losses before = losses_;
  std::erase_if(outages_, [&](const Outage& outage) { return outage.until <= now; });
  fill_holes();
  return settings_.policy->losses != nullptr ? before.replicas != losses_.replicas || before.gpus != losses_.gpus
                                             : holes != holes_;
}

bool NodePool::can_run() const {
  return settings_.policy->losses != nullptr ? std::ssize(losses_.replicas) < workload_.layout.dp : holes_ == 0;
}

bool NodePool::uses(Rank rank) const {
  return can_run() && !contains(losses_.replicas, workload_.layout.replica_of(rank)) &&
         !contains(losses_.gpus, rank);
}

/// A node's checkpoint is held half the cluster away, so that no rack takes both.
bool NodePool::loads_from_memory() const {
  const auto has_lost_holder = [&](Rank rank) {
    return contains(stateless_, (rank + cluster_.nodes() / 2 * cluster_.gpus_per_node) % cluster_.ranks());
  };
  return workload_.has_checkpoints_in_memory && settings_.policy->keeps_state &&
         std::ranges::none_of(stateless_, has_lost_holder);
}

Duration NodePool::reconfiguration() const {
  if (!workload_.training) return settings_.reconfigure_time;
  const Layout& layout = workload_.layout;
  const double on_a_node =
      kStateBytesPerParameter * workload_.training->model.parameters() /
      (layout.tp * layout.pp * (workload_.has_single_copy() ? layout.dp * layout.cp : layout.coupled_replicas())) *
      cluster_.gpus_per_node;
  return std::max(settings_.reconfigure_time,
                  from_seconds(on_a_node / (cluster_.nic.per_node * cluster_.nic.bandwidth.bytes_per_second)));
}

}  // namespace faultline
