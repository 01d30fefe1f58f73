// Counts the tensors that PyTorch keeps at a rank's peak. results/memory.md holds that to jobs on a GPU.
#include "faultline/workloads/memory.hpp"

#include "faultline/workloads/layer_time.hpp"
#include "faultline/workloads/pipeline.hpp"

namespace faultline {
namespace {

// Bytes for each parameter: bfloat16, and Adam's float32 copy with its two moments.
constexpr double kWeight = 2;
constexpr double kOptimizer = 12;

constexpr double kActivation = 2;
// A loss that is not fused holds the float32 log-probabilities, their gradient, and that of the logits. Some
// scripts keep the logits' 2 bytes as well.
constexpr double kFusedLogit = 4;
constexpr double kUnfusedLogit = 13;
constexpr double kUnfusedScore = 5;  // before and after dropout, and its mask

// Measured on an H100 with PyTorch 2.11 and NCCL 2.28.
constexpr double kContext = 0.8 * (1 << 30);
constexpr double kCommunicator = 0.38 * (1 << 30);

// Each stream has a pool of blocks, however few tensors there are.
constexpr double kLeastSlack = 256 << 20;

/// What one layer's forward pass keeps for the backward pass, without any recomputation.
struct KeptBytes {
  double input = 0;
  double scores = 0;
  double cheap = 0;  ///< to make again without a matrix product: what norms, activations and routing put out
  double rest = 0;

  double total() const { return input + scores + cheap + rest; }
};

KeptBytes kept_by_layer(const Stage& stage, bool has_experts) {
  const Model& model = stage.training.model;
  // A product keeps its input in its own precision.
  const double narrow = bytes_of(stage.training.precision);
  const double split_tokens = stage.tokens() / stage.layout.tp;
  const double chosen = has_experts ? model.experts_per_token : 0;
  const double ffn = model.common_ffn(has_experts) + chosen * model.expert_ffn;
  const double attention = model.query_width() + model.key_and_value_width() + model.attended_width();
  const double hidden = model.hidden * stage.tokens_outside_tp();
  KeptBytes kept{.input = kActivation * hidden,
                 .cheap = narrow * (2 * hidden + (ffn + chosen * model.hidden) * split_tokens),
                 .rest = kActivation * (hidden + (attention + (model.gated ? 2 : 1) * ffn) * split_tokens)};
  // Each norm also keeps its input in float32 and before its scale, and a gate keeps its activation.
  if (!stage.training.framework.fused_layers)
    kept.rest += kActivation * (model.gated ? 4 * hidden + ffn * split_tokens : 2 * hidden) +
                 kActivation * 2 * chosen * model.hidden * split_tokens;
  if (!stage.training.framework.flash_attention)
    kept.scores = kUnfusedScore * model.heads * stage.training.sequence_length * split_tokens;
  return kept;
}

double kept_after_recomputation(const KeptBytes& kept, const Training& training) {
  if (training.recompute == Recompute::kFull) return kept.input;
  if (training.recompute == Recompute::kNone) return kept.total();
  return kept.input + kept.rest * (1 - training.framework.selective_share);
}

/// The most layer passes that have gone forward and not yet backward.
int layers_in_flight(const Stage& stage) {
  int now = 0;
  int most = 0;
  for (const Move& move :
       pipeline_moves(stage.layout.pp, stage.role.stage, stage.chunks(), stage.role.micro_batches)) {
    if (move.kind == Move::Kind::kExchange) continue;
    const int layers = stage.first_layer_of(move.chunk + 1) - stage.first_layer_of(move.chunk);
    now += move.kind == Move::Kind::kForward ? layers : -layers;
    most = std::max(most, now);
  }
  return most;
}

int communicators_of(const Layout& layout) {
  const std::array sizes{layout.tp, layout.cp, layout.ep, layout.pp, layout.dp, layout.is_hybrid() ? 2 : 1};
  return static_cast<int>(std::ranges::count_if(sizes, [](int size) { return size > 1; }));
}

double activations_of(const Stage& stage) {
  const Training& training = stage.training;
  const Model& model = training.model;
  double kept = 0;
  for (int layer = 0; layer < stage.role.layers; ++layer)
    kept += kept_after_recomputation(kept_by_layer(stage, stage.has_experts_in(layer)), training);
  const KeptBytes one = kept_by_layer(stage, model.experts > 1);
  const double recomputed = one.total() - kept_after_recomputation(one, training);
  const double logit = training.framework.fused_loss ? kFusedLogit : kUnfusedLogit;
  // The output layer gathers its input, whose gradient is whole too, and so is what the embedding puts out.
  const double gathered = training.framework.fused_loss
                              ? 0
                              : 3 * kActivation * model.hidden * (stage.tokens() - stage.tokens_outside_tp());
  const double logits =
      stage.is_last() ? logit * model.vocabulary * stage.tokens() / stage.layout.tp + gathered : 0;
  return training.framework.activation_memory *
         (kept / stage.role.layers * layers_in_flight(stage) + std::max(recomputed, logits));
}

}  // namespace

MemoryNeed memory_need(const Stage& stage) {
  const Training& training = stage.training;
  const LayerShard all = stage.all_shards();
  const auto parameters = [&](int sharded_from) {
    return stage.zero() >= sharded_from ? stage.own_parameters() : all.dense + all.expert;
  };
  // FSDP holds the whole embeddings, the layer that it runs and the next, and a layer's gradient while it travels.
  const LayerShard middle = stage.shard_of(stage.role.layers / 2);
  const double layer = stage.zero() == 3 ? middle.dense + middle.expert : 0;
  const double outside_layers = stage.zero() == 3 ? stage.embedding_shard() : 0;
  const double gradient = static_cast<double>(width_of(training.gradient_type));
  // FSDP casts the optimizer's own copy as it gathers.
  MemoryNeed need{
      .weights = kWeight * (stage.zero() == 3 ? std::min(2 * layer + outside_layers, all.dense + all.expert)
                                              : parameters(3)),
      .gradients = gradient * (parameters(2) + layer),
      .optimizer = kOptimizer * parameters(1),
      .activations = activations_of(stage),
      .runtime = kContext + kCommunicator * communicators_of(stage.layout)};
  // Sharded gradients of a single micro-batch come as its activations go.
  if (stage.zero() >= 2 && stage.role.micro_batches == 1)
    need.gradients -= std::min(gradient * parameters(2), need.activations);
  need.slack = kLeastSlack + training.framework.memory_slack * need.total();
  return need;
}

}  // namespace faultline
