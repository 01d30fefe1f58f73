#pragma once

#include <functional>

#include "faultline/core/job/program.hpp"
#include "faultline/workloads/roles.hpp"

namespace faultline {

/// Parameters that one rank holds, apart by the group that sums their gradients.
struct LayerShard {
  double dense = 0;
  double expert = 0;

  LayerShard& operator+=(const LayerShard& other) {
    dense += other.dense;
    expert += other.expert;
    return *this;
  }
};

/// One role's part of a transformer. Its layers are counted from 0 through all its chunks.
struct Stage {
  const Training& training;
  const Layout& layout;
  const Role& role;

  bool is_first() const { return role.stage == 0; }
  bool is_last() const { return role.stage == layout.pp - 1; }
  /// In a pipeline, FSDP keeps its weights gathered and its gradients whole until the last micro-batch.
  int zero() const { return training.zero == 3 && layout.pp > 1 ? 1 : training.zero; }
  int chunks() const { return layout.pp > 1 ? training.virtual_stages : 1; }
  int first_layer_of(int chunk, int layers) const {
    return chunk * (layers / chunks()) + std::min(chunk, layers % chunks());
  }
  int first_layer_of(int chunk) const { return first_layer_of(chunk, role.layers); }

  /// Of one micro-batch on one rank.
  double tokens() const {
    return static_cast<double>(training.micro_batch) * training.sequence_length / layout.cp;
  }

  /// Those that it norms and sums, which only sequence parallelism divides among the tensor-parallel ranks.
  double tokens_outside_tp() const { return tokens() / (training.sequence_parallel ? layout.tp : 1); }
  /// Among how many ranks one expert is split, and the tokens that a rank's experts get on average.
  int expert_tp() const { return layout.is_ep_folded ? 1 : layout.tp; }
  double routed_tokens() const { return tokens() * training.model.experts_per_token * expert_tp() / layout.tp; }

  bool has_experts_in(int layer) const;

  /// The ranks that shard the state of the dense parameters.
  Group dense_group() const {
    if (layout.is_hybrid()) return Group::kDpShard;
    return layout.cp > 1 ? Group::kDpCp : Group::kDp;
  }
  LayerShard shard_of(int layer) const;
  LayerShard all_shards() const;
  /// Its part of the embedding and the output layer, which its first and its last layer's shards include.
  double embedding_shard() const;

  /// The parameters whose state a rank keeps when that state is sharded among the replicas.
  double own_parameters() const;

  /// What tensor parallelism all-reduces twice in each layer's pass.
  Signature activations() const;
};

/// What a stage's program depends on of the cluster.
struct StageHardware {
  Gpu gpu;
  std::function<Duration(Group, const Signature&)> healthy_time;  ///< of a call in a group of several ranks
  double slowest_rank = 1;  ///< how many times as long as the average one it computes
  int nodes = 1;
  int expert_domains = 1;      ///< NVLink domains that an ep group spans
  double forwarding_time = 0;  ///< of an all-to-all within one of those domains, as a share of one among all
};

Program transformer_program(const Stage& stage, const StageHardware& hardware);

/// The model's FLOPs in one step on all GPUs together. Recomputation does not count.
double model_flops_per_step(const Training& training);

}  // namespace faultline
