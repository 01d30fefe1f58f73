#include "faultline/recovery/policy.hpp"

namespace faultline {

#define POLICY(name) Policy name##_policy();
#include "policies.inc"
#undef POLICY

std::span<const Policy> policies() {
  static const std::array kTable{
#define POLICY(name) name##_policy(),
#include "policies.inc"
#undef POLICY
  };
  return kTable;
}

std::vector<int> MissingHardware::replicas_hit(const Ranks& also) const {
  std::vector<int> replicas;
  const int coupled = layout.coupled_replicas();
  const auto lose_replica_of = [&](Rank rank) {
    const int first = layout.replica_of(rank) / coupled * coupled;
    if (!replicas.empty() && replicas.back() == first + coupled - 1) return;
    for (int replica = first; replica < first + coupled; ++replica) replicas.push_back(replica);
  };
  for (const int node : nodes) {
    for (int gpu = 0; gpu < cluster.gpus_per_node; ++gpu) lose_replica_of(node * cluster.gpus_per_node + gpu);
  }
  std::ranges::for_each(also, lose_replica_of);
  return sorted_set(std::move(replicas));
}

}  // namespace faultline
