#pragma once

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
  int chunks() const { return layout.pp > 1 ? training.virtual_stages : 1; }
  int first_layer_of(int chunk) const {
    return chunk * (role.layers / chunks()) + std::min(chunk, role.layers % chunks());
  }

  /// Of one micro-batch on one rank.
  double tokens() const {
    return static_cast<double>(training.micro_batch) * training.sequence_length / layout.cp;
  }

  Group dense_group() const { return layout.cp > 1 ? Group::kDpCp : Group::kDp; }
  LayerShard shard_of(int layer) const;
  LayerShard all_shards() const;

  /// The parameters whose state a rank keeps when that state is sharded among the replicas.
  double own_parameters() const;

  /// What tensor parallelism all-reduces twice in each layer's pass.
  Signature activations() const;
};

/// `all_reduce_time` is that of the stage's `activations()` in a healthy tensor-parallel group.
Program transformer_program(const Stage& stage, const Gpu& gpu, Duration all_reduce_time);

/// The model's FLOPs in one step on all GPUs together. Recomputation does not count.
double model_flops_per_step(const Training& training);

}  // namespace faultline
