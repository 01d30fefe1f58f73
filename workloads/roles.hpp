#pragma once

#include "faultline/core/cluster.hpp"
#include "faultline/workloads/losses.hpp"

namespace faultline {

/// The work of some ranks, which all run the same program on the same kind of GPU.
struct Role {
  int stage = 0;
  int pool = 0;
  int layers = 0;
  std::vector<int> layers_by_stage;  ///< of the whole pipeline
  int micro_batches = 0;
  Rank first_rank = 0;

  // These differ from tp, tp and 1 only after a GPU is lost.
  int degree = 1;
  int sync_degree = 1;
  double compute_scale = 1;
};

struct Roles {
  std::vector<Role> roles;
  std::vector<int> by_rank;
};

/// Replicas can have different numbers of micro-batches only if they meet just once a step.
bool can_share_batch_by_speed(const Workload& workload);

/// Faster stages get more layers, and faster replicas more micro-batches.
Roles assign_roles(const Workload& workload, const Cluster& cluster, const Survivors& survivors);

}  // namespace faultline
