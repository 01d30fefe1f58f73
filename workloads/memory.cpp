#include "faultline/workloads/memory.hpp"

#include "faultline/workloads/layer_time.hpp"
#include "faultline/workloads/pipeline.hpp"

namespace faultline {
namespace {

// Bytes for each parameter: bfloat16, and Adam's float32 copy with its two moments.
constexpr double kWeight = 2;
constexpr double kOptimizer = 12;

constexpr double kActivation = 2;
constexpr double kLogit = 4;
constexpr double kUnfusedScore = 5;  // before and after dropout, and its mask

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

}  // namespace

MemoryNeed memory_need(const Stage& stage) {
  const Training& training = stage.training;
  const Model& model = training.model;
  const LayerShard all = stage.all_shards();
  const auto parameters = [&](int sharded_from) {
    return training.zero >= sharded_from ? stage.own_parameters() : all.dense + all.expert;
  };
  double kept = 0;
  for (int layer = 0; layer < stage.role.layers; ++layer)
    kept += kept_after_recomputation(kept_by_layer(stage, stage.has_experts_in(layer)), training);
  const KeptBytes one = kept_by_layer(stage, model.experts > 1);
  const double recomputed = one.total() - kept_after_recomputation(one, training);
  const double logits = stage.is_last() ? kLogit * model.vocabulary * stage.tokens() / stage.layout.tp : 0;
  // FSDP holds the whole weights of the layer that it runs, and of the next.
  const double gathered =
      training.zero == 3 ? (all.dense + all.expert) * std::min(2.0 / stage.role.layers, 1.0) : 0;

  return {.weights = kWeight * (parameters(3) + gathered),
          .gradients = static_cast<double>(width_of(training.gradient_type)) * parameters(2),
          .optimizer = kOptimizer * parameters(1),
          .activations = kept / stage.role.layers * layers_in_flight(stage) + std::max(recomputed, logits)};
}

}  // namespace faultline
