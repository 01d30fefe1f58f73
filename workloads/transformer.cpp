// Writes one pipeline stage's program for a training step of a transformer: the compute of each layer, and the
// calls that each kind of parallelism adds around it. docs/model.md states the rules.
#include "faultline/workloads/transformer.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "faultline/workloads/pipeline.hpp"
#include "faultline/workloads/program_builder.hpp"

namespace faultline {
namespace {

constexpr DataType kActivationType = DataType::kBfloat16;
constexpr DataType kWeightType = DataType::kBfloat16;

// What Adam reads and writes for each parameter.
constexpr double kOptimizerBytes = 32;

// What a layer's forward pass reads and writes outside its matrix products, in values for each token: two norms
// and two residual sums for each hidden value, rotary embeddings, and the activation for each feed-forward value.
constexpr double kHiddenAccesses = 14;
constexpr double kFeedForwardAccesses = 2;

// A matrix product that is cut into pieces to overlap its all-reduce can hide it for at most this part of its
// time.
constexpr double kMostHidden = 0.5;

Signature signature_of(Op op, DataType type, double elements) {
  return {op, type, Bytes{static_cast<std::uint64_t>(std::ceil(std::max(elements, 1.0))) * width_of(type)}};
}

/// Writes one role's step: its passes in the pipeline's order, then the optimizer.
class StageWriter {
 public:
  StageWriter(const Stage& stage, const Gpu& gpu, Duration all_reduce_time)
      : stage_(stage),
        training_(stage.training),
        model_(training_.model),
        layout_(stage.layout),
        gpu_(gpu),
        builder_(layout_),
        tokens_(stage.tokens()),
        hidden_time_(scaled(all_reduce_time, training_.tp_overlap)),
        dense_group_(stage.dense_group()) {}

  Program write() {
    if (training_.zero == 1 || training_.zero == 2) start_gathering_weights();
    for (const Move& move :
         pipeline_moves(layout_.pp, stage_.role.stage, stage_.chunks(), stage_.role.micro_batches)) {
      if (move.kind == Move::Kind::kExchange) {
        exchange(move.send_offset, move.receive_offset);
        continue;
      }
      ++pass_;
      micro_batch_ = move.micro_batch;
      const int first = stage_.first_layer_of(move.chunk);
      const int end = stage_.first_layer_of(move.chunk + 1);
      const bool has_output = stage_.is_last() && move.chunk == stage_.chunks() - 1;
      if (move.kind == Move::Kind::kForward) {
        forward(first, end, has_output);
      } else {
        backward(first, end, has_output);
      }
    }
    optimize();
    return builder_.finish();
  }

 private:
  bool is_fsdp() const { return training_.zero == 3; }

  /// Layers from the last to the first, gathered until they fill a bucket of Megatron-LM's default size.
  bool fills_bucket(const LayerShard& bucket) const {
    return bucket.dense + bucket.expert >= std::max(40e6, 1e6 * layout_.size_of(dense_group_));
  }

  void exchange(int send_offset, int receive_offset) {
    // Each tensor-parallel rank passes on its own part of the activations.
    const Signature activations =
        signature_of(Op::kSendRecv, kActivationType, tokens_ * model_.hidden / layout_.tp);
    builder_.add(Exchange{slot_of(Group::kPp), activations, send_offset, receive_offset});
  }

  /// The part of an all-reduce that it hides is taken off its own time, so that the call keeps all its traffic.
  void compute(double flops_per_token, double bytes_per_token = 0, Duration hidden = {}) {
    const double per_token = flops_per_token / (gpu_.tflops * 1e12 * gpu_.efficiency) +
                             bytes_per_token / gpu_.memory_bandwidth.bytes_per_second;
    const Duration time = from_seconds(per_token * tokens_ / layout_.tp);
    builder_.add(Compute{time - std::min(hidden, scaled(time, kMostHidden)), pass_, micro_batch_});
  }

  void call(Group group, Op op, double activations) {
    builder_.add(Collective{slot_of(group), signature_of(op, kActivationType, activations)});
  }

  void start(Op op, DataType type, const LayerShard& shard) {
    builder_.add(Collective{slot_of(dense_group_), signature_of(op, type, shard.dense), true});
    if (layout_.ep > 1)
      builder_.add(Collective{slot_of(Group::kExpertDp), signature_of(op, type, shard.expert), true});
  }

  void wait(int unfinished) {
    builder_.add(Wait{slot_of(dense_group_), unfinished});
    if (layout_.ep > 1) builder_.add(Wait{slot_of(Group::kExpertDp), unfinished});
  }

  /// Attention and feed-forward each end in a tensor-parallel all-reduce. Each is given half of the layer's FLOPs.
  void run_layer(double flops_per_token, bool is_backward) {
    const double keys_and_values = 2 * tokens_ * layout_.cp * model_.kv_width() / layout_.tp;
    const double routed = tokens_ * model_.experts_per_token * model_.hidden / layout_.tp;

    const double accesses = kHiddenAccesses * model_.hidden + (kFeedForwardAccesses + (model_.gated ? 1 : 0)) *
                                                                  model_.ffn * model_.experts_per_token;
    const double bytes = accesses * width_of(kActivationType) * (is_backward ? 2 : 1);

    call(Group::kCp, Op::kAllGather, keys_and_values);
    compute(flops_per_token / 2, bytes / 2, hidden_time_);
    if (is_backward) call(Group::kCp, Op::kReduceScatter, keys_and_values);
    builder_.add(Collective{slot_of(Group::kTp), stage_.activations()});

    call(Group::kEp, Op::kAllToAll, routed);
    compute(flops_per_token / 2, bytes / 2, hidden_time_);
    call(Group::kEp, Op::kAllToAll, routed);
    builder_.add(Collective{slot_of(Group::kTp), stage_.activations()});
  }

  /// Each rank has updated only its shard. The first forward pass waits for each bucket where it needs it.
  void start_gathering_weights() {
    LayerShard bucket;
    int first = 0;
    for (int layer = 0; layer < stage_.role.layers; ++layer) {
      bucket += stage_.shard_of(layer);
      if (layer + 1 < stage_.role.layers && !fills_bucket(bucket)) continue;
      start(Op::kAllGather, kWeightType, std::exchange(bucket, {}));
      awaited_layers_.push_back(std::exchange(first, layer + 1));
    }
  }

  void forward(int first, int end, bool has_output) {
    if (is_fsdp() && first < end) start(Op::kAllGather, kWeightType, stage_.shard_of(first));
    for (int layer = first; layer < end; ++layer) {
      if (!awaited_layers_.empty() && awaited_layers_.front() == layer) {
        awaited_layers_.pop_front();
        wait(static_cast<int>(awaited_layers_.size()));
      }
      if (is_fsdp()) {
        wait(0);
        if (layer + 1 < end) start(Op::kAllGather, kWeightType, stage_.shard_of(layer + 1));
      }
      run_layer(model_.layer_flops(training_.sequence_length), false);
    }
    if (has_output) compute(model_.output_flops());
  }

  void backward(int first, int end, bool has_output) {
    // With sharded gradients nothing can accumulate locally, so every micro-batch reduces them.
    const bool reduces = training_.zero >= 2 || micro_batch_ == stage_.role.micro_batches - 1;
    const double forward_flops = model_.layer_flops(training_.sequence_length);
    const double rescoring =
        training_.recompute == Recompute::kSelective ? model_.score_flops(training_.sequence_length) : 0;

    if (is_fsdp() && first < end) start(Op::kAllGather, kWeightType, stage_.shard_of(end - 1));
    if (has_output) compute(2 * model_.output_flops());
    LayerShard bucket;
    for (int layer = end - 1; layer >= first; --layer) {
      if (is_fsdp()) {
        // The layer's weights must be there; the reduce-scatter issued after them may still run.
        wait(layer == end - 1 ? 0 : 1);
        if (layer > first) start(Op::kAllGather, kWeightType, stage_.shard_of(layer - 1));
      }
      if (training_.recompute == Recompute::kFull) run_layer(forward_flops, false);
      run_layer(2 * forward_flops + rescoring, true);

      bucket += stage_.shard_of(layer);
      if (reduces && (is_fsdp() || layer == first || fills_bucket(bucket))) {
        start(training_.zero == 0 ? Op::kAllReduce : Op::kReduceScatter, training_.gradient_type, bucket);
        bucket = {};
      }
    }
  }

  void optimize() {
    wait(0);
    const Signature gradient_norm = signature_of(Op::kAllReduce, DataType::kFloat32, 1);
    builder_.add(Collective{slot_of(Group::kWorld), gradient_norm});

    const LayerShard all = stage_.all_shards();
    const double updated = training_.zero == 0 ? all.dense + all.expert : stage_.own_parameters();
    builder_.add(Compute{.time = from_seconds(updated * kOptimizerBytes / gpu_.memory_bandwidth.bytes_per_second),
                         .pass = ++pass_});
  }

  const Stage& stage_;
  const Training& training_;
  const Model& model_;
  const Layout& layout_;
  const Gpu& gpu_;
  ProgramBuilder builder_;
  double tokens_;
  Duration hidden_time_;
  Group dense_group_;
  std::deque<int> awaited_layers_;  ///< the first of each bucket of weights that is still being gathered
  int pass_ = 0;
  int micro_batch_ = 0;
};

}  // namespace

LayerShard Stage::shard_of(int layer) const {
  const Model& model = training.model;
  LayerShard shard{.dense = model.attention_parameters()};
  (layout.ep > 1 ? shard.expert : shard.dense) += model.expert_parameters() * model.experts / layout.ep;
  if (is_first() && layer == 0) shard.dense += model.embedding_parameters();
  if (is_last() && layer == role.layers - 1) shard.dense += model.embedding_parameters();
  return {shard.dense / layout.tp, shard.expert / layout.tp};
}

LayerShard Stage::all_shards() const {
  LayerShard all;
  for (int layer = 0; layer < role.layers; ++layer) all += shard_of(layer);
  return all;
}

double Stage::own_parameters() const {
  const LayerShard all = all_shards();
  return all.dense / layout.size_of(dense_group()) + all.expert / layout.size_of(Group::kExpertDp);
}

Signature Stage::activations() const {
  return signature_of(Op::kAllReduce, kActivationType, tokens() * training.model.hidden);
}

Program transformer_program(const Stage& stage, const Gpu& gpu, Duration all_reduce_time) {
  return StageWriter(stage, gpu, all_reduce_time).write();
}

double model_flops_per_step(const Training& training) {
  const Model& model = training.model;
  const double forward = model.layers * model.layer_flops(training.sequence_length) + model.output_flops();
  return 3 * forward * training.global_batch * training.sequence_length;
}

}  // namespace faultline
