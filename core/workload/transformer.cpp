#include <algorithm>
#include <cmath>

#include "faultline/core/workload/program.hpp"

namespace faultline {
namespace {

// Activations and weights travel as bfloat16, gradients as float32.
constexpr DataType kActivation = DataType::kBfloat16;
constexpr DataType kWeight = DataType::kBfloat16;
constexpr DataType kGradient = DataType::kFloat32;

// Adam reads and writes about 32 bytes of state for each parameter, at an assumed 2 TB/s of memory bandwidth.
constexpr double kOptimizerSecondsPerParameter = 32 / 2e12;

Signature signature_of(Op op, DataType type, double elements) {
  return {op, type, Bytes{static_cast<std::uint64_t>(std::ceil(std::max(elements, 1.0))) * width_of(type)}};
}

/// Parameters that one rank holds, apart by the group that sums their gradients.
struct Shard {
  double dense = 0;
  double expert = 0;

  Shard& operator+=(const Shard& other) {
    dense += other.dense;
    expert += other.expert;
    return *this;
  }
};

/// Writes one pipeline stage's step: 1F1B over the micro-batches, then the optimizer.
class StageWriter {
 public:
  StageWriter(const Training& training, const Layout& layout, const Gpu& gpu, int stage)
      : training_(training),
        model_(training.model),
        layout_(layout),
        builder_(layout),
        stage_(stage),
        // Earlier stages take the layers that do not divide evenly, as the last one also has the output layer.
        layers_(model_.layers / layout.pp + (stage < model_.layers % layout.pp ? 1 : 0)),
        micro_batches_(training.global_batch / (layout.dp * training.micro_batch)),
        tokens_(static_cast<double>(training.micro_batch) * training.sequence_length / layout.cp),
        flops_per_second_(gpu.tflops * 1e12 * gpu.efficiency),
        dense_group_(layout.cp > 1 ? Group::kDpCp : Group::kDp) {}

  Program write() {
    const int warm_up = std::min(layout_.pp - stage_ - 1, micro_batches_);
    const int steady = micro_batches_ - warm_up;
    const int previous = stage_ > 0 ? -1 : 0;
    const int next = is_last_stage() ? 0 : +1;

    for (int i = 0; i < warm_up; ++i) {
      exchange(0, previous);
      forward(i);
      exchange(next, 0);
    }
    if (steady > 0) exchange(0, previous);
    for (int i = 0; i < steady; ++i) {
      forward(warm_up + i);
      exchange(next, next);
      backward(i);
      exchange(previous, i + 1 < steady ? previous : 0);
    }
    for (int i = steady; i < micro_batches_; ++i) {
      exchange(0, next);
      backward(i);
      exchange(previous, 0);
    }
    optimize();
    return builder_.finish();
  }

 private:
  bool is_last_stage() const { return stage_ == layout_.pp - 1; }
  bool is_fsdp() const { return training_.zero == 3; }

  Shard shard_of(int layer) const {
    const double experts = model_.expert_parameters() * model_.experts / layout_.ep;
    Shard shard{.dense = model_.attention_parameters()};
    (layout_.ep > 1 ? shard.expert : shard.dense) += experts;
    if (stage_ == 0 && layer == 0) shard.dense += model_.embedding_parameters();
    if (is_last_stage() && layer == layers_ - 1) shard.dense += model_.embedding_parameters();
    return {shard.dense / layout_.tp, shard.expert / layout_.tp};
  }

  /// Layers from the last to the first, gathered until they fill a bucket of Megatron-LM's default size.
  bool fills_bucket(const Shard& bucket, int layer) const {
    return layer == 0 || bucket.dense + bucket.expert >= std::max(40e6, 1e6 * layout_.size_of(dense_group_));
  }

  void exchange(int send_offset, int receive_offset) {
    // Each tensor-parallel rank passes on its own part of the activations.
    const Signature activations = signature_of(Op::kSendRecv, kActivation, tokens_ * model_.hidden / layout_.tp);
    builder_.add(Exchange{Group::kPp, activations, send_offset, receive_offset});
  }

  void compute(double flops_per_token) {
    const double seconds = flops_per_token * tokens_ / layout_.tp / flops_per_second_;
    builder_.add(Compute{from_seconds(seconds), pass_, micro_batch_});
  }

  void call(Group group, Op op, double activations) {
    builder_.add(Collective{group, signature_of(op, kActivation, activations)});
  }

  void start(Op op, DataType type, const Shard& shard) {
    builder_.add(Collective{dense_group_, signature_of(op, type, shard.dense), true});
    if (layout_.ep > 1) builder_.add(Collective{Group::kExpertDp, signature_of(op, type, shard.expert), true});
  }

  void wait(int unfinished) {
    builder_.add(Wait{dense_group_, unfinished});
    if (layout_.ep > 1) builder_.add(Wait{Group::kExpertDp, unfinished});
  }

  /// Attention and feed-forward each end in a tensor-parallel all-reduce. Each is given half of the layer's FLOPs.
  void run_layer(double flops_per_token, bool is_backward) {
    const double keys_and_values = 2 * tokens_ * layout_.cp * model_.kv_width() / layout_.tp;
    const double routed = tokens_ * model_.experts_per_token * model_.hidden / layout_.tp;

    call(Group::kCp, Op::kAllGather, keys_and_values);
    compute(flops_per_token / 2);
    if (is_backward) call(Group::kCp, Op::kReduceScatter, keys_and_values);
    call(Group::kTp, Op::kAllReduce, tokens_ * model_.hidden);

    call(Group::kEp, Op::kAllToAll, routed);
    compute(flops_per_token / 2);
    call(Group::kEp, Op::kAllToAll, routed);
    call(Group::kTp, Op::kAllReduce, tokens_ * model_.hidden);
  }

  void begin_pass(int micro_batch) {
    ++pass_;
    micro_batch_ = micro_batch;
  }

  void forward(int micro_batch) {
    begin_pass(micro_batch);
    if (is_fsdp()) start(Op::kAllGather, kWeight, shard_of(0));
    for (int layer = 0; layer < layers_; ++layer) {
      if (is_fsdp()) {
        wait(0);
        if (layer + 1 < layers_) start(Op::kAllGather, kWeight, shard_of(layer + 1));
      }
      run_layer(model_.layer_flops(training_.sequence_length), false);
    }
    if (is_last_stage()) compute(model_.output_flops());
  }

  void backward(int micro_batch) {
    begin_pass(micro_batch);
    // With sharded gradients nothing can accumulate locally, so every micro-batch reduces them.
    const bool reduces = training_.zero >= 2 || micro_batch == micro_batches_ - 1;
    const double forward_flops = model_.layer_flops(training_.sequence_length);
    const double rescoring =
        training_.recompute == Recompute::kSelective ? model_.score_flops(training_.sequence_length) : 0;

    if (is_fsdp()) start(Op::kAllGather, kWeight, shard_of(layers_ - 1));
    if (is_last_stage()) compute(2 * model_.output_flops());
    Shard bucket;
    for (int layer = layers_ - 1; layer >= 0; --layer) {
      if (is_fsdp()) {
        // The layer's weights must be there; the reduce-scatter issued after them may still run.
        wait(layer == layers_ - 1 ? 0 : 1);
        if (layer > 0) start(Op::kAllGather, kWeight, shard_of(layer - 1));
      }
      if (training_.recompute == Recompute::kFull) run_layer(forward_flops, false);
      run_layer(2 * forward_flops + rescoring, true);

      bucket += shard_of(layer);
      if (reduces && (is_fsdp() || fills_bucket(bucket, layer))) {
        start(training_.zero == 0 ? Op::kAllReduce : Op::kReduceScatter, kGradient, bucket);
        bucket = {};
      }
    }
  }

  void optimize() {
    wait(0);
    const Signature gradient_norm = signature_of(Op::kAllReduce, kGradient, 1);
    builder_.add(Collective{Group::kWorld, gradient_norm});

    Shard all;
    for (int layer = 0; layer < layers_; ++layer) all += shard_of(layer);
    const double updated = training_.zero == 0 ? all.dense + all.expert
                                               : all.dense / layout_.size_of(dense_group_) +
                                                     all.expert / layout_.size_of(Group::kExpertDp);
    builder_.add(Compute{.time = from_seconds(updated * kOptimizerSecondsPerParameter), .pass = ++pass_});

    if (training_.zero == 0 || is_fsdp()) return;
    Shard bucket;
    for (int layer = layers_ - 1; layer >= 0; --layer) {
      bucket += shard_of(layer);
      if (!fills_bucket(bucket, layer)) continue;
      start(Op::kAllGather, kWeight, bucket);
      bucket = {};
    }
    wait(0);
  }

  const Training& training_;
  const Model& model_;
  Layout layout_;
  ProgramBuilder builder_;
  int stage_;
  int layers_;
  int micro_batches_;
  double tokens_;  ///< of one micro-batch on one rank
  double flops_per_second_;
  Group dense_group_;
  int pass_ = 0;
  int micro_batch_ = 0;
};

}  // namespace

Program transformer_program(const Training& training, const Layout& layout, const Gpu& gpu, int stage) {
  return StageWriter(training, layout, gpu, stage).write();
}

double model_flops_per_step(const Training& training) {
  const Model& model = training.model;
  const double forward = model.layers * model.layer_flops(training.sequence_length) + model.output_flops();
  return 3 * forward * training.global_batch * training.sequence_length;
}

}  // namespace faultline
