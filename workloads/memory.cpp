#include "faultline/workloads/memory.hpp"

#include "faultline/workloads/pipeline.hpp"

namespace faultline {
namespace {

// Bytes for each parameter: bfloat16, float32, and Adam's float32 copy with its two moments.
constexpr double kWeight = 2;
constexpr double kGradient = 4;
constexpr double kOptimizer = 12;
constexpr double kActivation = 2;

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
  // With flash attention and sequence parallelism a layer keeps its two inputs, the queries, keys and values,
  // attention's output, and two feed-forward widths.
  const double kept = 4.0 * model.hidden + 2 * model.kv_width() + 2.0 * model.ffn * model.experts_per_token;
  const double layers = layers_in_flight(stage);
  const double values = training.recompute == Recompute::kFull ? layers * model.hidden + kept : layers * kept;
  return {.weights = kWeight * parameters(3),
          .gradients = kGradient * parameters(2),
          .optimizer = kOptimizer * parameters(1),
          .activations = kActivation * values * stage.tokens() / stage.layout.tp};
}

}  // namespace faultline
