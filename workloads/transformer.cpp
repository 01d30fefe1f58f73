// Writes one pipeline stage's program for a training step of a transformer: the compute of each layer, and the
// calls that each kind of parallelism adds around it. docs/model.md states the rules.
#include "faultline/workloads/transformer.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "faultline/workloads/layer_time.hpp"
#include "faultline/workloads/pipeline.hpp"
#include "faultline/workloads/program_builder.hpp"

namespace faultline {
namespace {

constexpr DataType kActivationType = DataType::kBfloat16;
constexpr DataType kWeightType = DataType::kBfloat16;

// What Adam reads and writes for each parameter.
constexpr double kOptimizerBytes = 32;

// Compute that is cut into pieces to overlap a call can hide it for at most this part of its own time.
constexpr double kMostHidden = 0.5;

// The host needs this much more of a plain layer's time for each kind of call in it, and for experts.
constexpr double kLaunchOfExtra = 0.5;

Signature signature_of(Op op, DataType type, double elements) {
  return {op, type, Bytes{static_cast<std::uint64_t>(std::ceil(std::max(elements, 1.0))) * width_of(type)}};
}

/// Writes one role's step: its passes in the pipeline's order, then the optimizer.
class StageWriter {
 public:
  StageWriter(const Stage& stage, const StageHardware& hardware)
      : stage_(stage),
        training_(stage.training),
        model_(training_.model),
        layout_(stage.layout),
        hardware_(hardware),
        builder_(layout_),
        tokens_(stage.tokens()),
        dense_group_(stage.dense_group()) {
    for (const bool has_experts : {false, model_.experts > 1}) {
      for (const Pass pass : {Pass::kForward, Pass::kBackward})
        layer_times_[{has_experts, pass}] = layer_time(stage, hardware.gpu, has_experts, pass);
    }
    host_bound_ = host_bound_factor();
  }

  Program write() {
    if (stage_.zero() == 1 || stage_.zero() == 2) start_gathering_weights();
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
      if (training_.framework.overlaps_sends && stage_.chunks() > 1)
        hidden_send_ = seconds_of(Group::kPp, handed_on()) / std::max(2 * (end - first), 1);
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
  bool is_fsdp() const { return stage_.zero() == 3; }

  /// Layers from the last to the first, gathered until they fill a bucket of Megatron-LM's default size.
  bool fills_bucket(const LayerShard& bucket) const {
    return bucket.dense + bucket.expert >= std::max(40e6, 1e6 * layout_.size_of(dense_group_));
  }

  /// The host launches ahead of the GPU, so a micro-batch takes as long as the slower of the two needs for all of
  /// it. Returns the factor by which the GPU's compute stretches with its waits for the host.
  double host_bound_factor() {
    const double forwards = training_.recompute == Recompute::kFull ? 2 : 1;
    const int calls =
        static_cast<int>(std::ranges::count(std::array{layout_.tp > 1, layout_.cp > 1, is_fsdp()}, true));
    double host = 0;
    double gpu = stage_.is_last() ? output_time(stage_, hardware_.gpu, Pass::kForward) +
                                        output_time(stage_, hardware_.gpu, Pass::kBackward)
                                  : 0;
    for (int layer = 0; layer < stage_.role.layers; ++layer) {
      const bool has_experts = stage_.has_experts_in(layer);
      host += (1 + kLaunchOfExtra * (calls + (has_experts ? (layout_.ep > 1 ? 2 : 1) : 0))) * (forwards + 2) / 3;
      gpu += forwards * layer_times_.at({has_experts, Pass::kForward}).total() +
             layer_times_.at({has_experts, Pass::kBackward}).total();
    }
    const double waits = (1 - training_.tp_overlap) * seconds_of(Group::kTp, stage_.activations()) * 2 *
                         (forwards + 1) * stage_.role.layers;
    return std::max((host * to_seconds(training_.framework.launch_time) - waits) * training_.framework.speed / gpu,
                    hardware_.slowest_rank);
  }

  /// Each tensor-parallel rank passes on its own part of the activations.
  Signature handed_on() const {
    return signature_of(Op::kSendRecv, kActivationType, tokens_ * model_.hidden / layout_.tp);
  }

  void exchange(int send_offset, int receive_offset) {
    builder_.add(Exchange{slot_of(Group::kPp), handed_on(), send_offset, receive_offset});
  }

  double seconds_of(Group group, const Signature& signature) {
    if (layout_.size_of(group) == 1) return 0;
    const auto [known, is_new] = healthy_times_.try_emplace({group, signature});
    if (is_new) known->second = hardware_.healthy_time(group, signature);
    return to_seconds(known->second);
  }

  /// The part of a call that it hides is taken off its own time, so that the call keeps all its traffic.
  void compute(double seconds, double hidden = 0, int experts = 0) {
    seconds = seconds * host_bound_ / training_.framework.speed + std::exchange(interference_, 0);
    builder_.add(Compute{from_seconds(seconds - std::min(hidden + hidden_send_, seconds * kMostHidden)), pass_,
                         micro_batch_, experts});
  }

  void call(Group group, const Signature& signature) { builder_.add(Collective{slot_of(group), signature}); }

  void route(const Signature& signature, bool is_dispatch) {
    builder_.add(Collective{.slot = slot_of(Group::kEp),
                            .signature = signature,
                            .routed = {model_.experts / layout_.ep, micro_batch_, is_dispatch}});
  }

  /// A call that runs beside compute takes some of the GPU from it.
  void start(Group group, const Signature& signature) {
    const Framework& framework = training_.framework;
    // Sharded gradients must travel during the backward pass, or there would be nothing to save.
    const bool is_of_optimizer = (stage_.zero() == 1 && group != Group::kDpReplicate) ||
                                 (stage_.zero() == 2 && signature.op == Op::kAllGather);
    const bool overlaps = framework.overlaps_dp && (framework.overlaps_zero || !is_of_optimizer);
    builder_.add(Collective{slot_of(group), signature, overlaps});
    if (overlaps) interference_ += framework.interference * seconds_of(group, signature);
  }

  void start(Op op, DataType type, const LayerShard& shard) {
    start(dense_group_, signature_of(op, type, shard.dense));
    if (layout_.ep > 1) start(Group::kExpertDp, signature_of(op, type, shard.expert));
  }

  void wait(int unfinished) {
    builder_.add(Wait{slot_of(dense_group_), unfinished});
    if (layout_.ep > 1) builder_.add(Wait{slot_of(Group::kExpertDp), unfinished});
  }

  /// Under HSDP, the copies sum a bucket's shard once their own groups have reduced it, which is a bucket later.
  void sum_among_copies(double parameters) {
    const double reduced = std::exchange(unsummed_parameters_, parameters) / layout_.size_of(dense_group_);
    if (layout_.is_hybrid() && reduced > 0)
      start(Group::kDpReplicate, signature_of(Op::kAllReduce, training_.gradient_type, reduced));
  }

  /// What a rank sends to the experts. Merged, a token goes once to each domain that has any of its experts, and
  /// from there once to each such rank. The two legs overlap, so the slower one counts.
  Signature routed(DataType type) const {
    const double chosen = model_.experts_per_token;
    const auto reached = [&](double places) { return places * (1 - std::pow(1 - 1 / places, chosen)); };
    const double merged = hardware_.expert_domains > 1 ? std::max(reached(hardware_.expert_domains),
                                                                  hardware_.forwarding_time * reached(layout_.ep))
                                                       : reached(layout_.ep);
    const double copies = training_.framework.merges_dispatch ? merged : chosen;
    return signature_of(Op::kAllToAll, type, tokens_ / layout_.tp * copies * model_.hidden);
  }

  /// Attention and feed-forward each end in a tensor-parallel all-reduce.
  void run_layer(int layer, Pass pass) {
    const bool has_experts = stage_.has_experts_in(layer);
    LayerTime time = layer_times_.at({has_experts, pass});
    const double hidden = training_.tp_overlap * seconds_of(Group::kTp, stage_.activations());
    // Equal halves make a run of layers one stretch, which the simulator prices at once.
    if (layout_.ep == 1) time.attention = time.feed_forward = time.total() / 2;

    const double keys_and_values = tokens_ * layout_.cp * model_.key_and_value_width() / layout_.tp;
    const Signature gather = signature_of(Op::kAllGather, kActivationType, keys_and_values);
    const double context = seconds_of(Group::kCp, gather) * (pass == Pass::kBackward ? 2 : 1);
    call(Group::kCp, gather);
    compute(time.attention, hidden + std::min(training_.tp_overlap * context, time.scores));
    if (pass == Pass::kBackward) call(Group::kCp, {Op::kReduceScatter, gather.type, gather.size});
    call(Group::kTp, stage_.activations());

    if (layout_.ep == 1 || !has_experts) {
      compute(time.feed_forward, hidden);
      return call(Group::kTp, stage_.activations());
    }
    // Tokens travel to the experts in the precision that those compute in, and come back in 16 bits.
    const Signature dispatch = routed(bytes_of(training_.precision) < 2 ? DataType::kUint8 : kActivationType);
    const Signature combine = routed(kActivationType);
    const bool is_split = !layout_.is_ep_folded || model_.shared_experts > 0;
    compute(time.feed_forward, training_.ep_overlap * seconds_of(Group::kEp, dispatch));
    route(dispatch, true);
    compute(time.routed_experts, training_.ep_overlap * seconds_of(Group::kEp, combine) + (is_split ? hidden : 0),
            model_.experts / layout_.ep);
    route(combine, false);
    if (is_split) call(Group::kTp, stage_.activations());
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
      run_layer(layer, Pass::kForward);
    }
    if (has_output) compute(output_time(stage_, hardware_.gpu, Pass::kForward));
  }

  void backward(int first, int end, bool has_output) {
    // With sharded gradients nothing can accumulate locally, so every micro-batch reduces them.
    const bool is_last = micro_batch_ == stage_.role.micro_batches - 1;
    const bool reduces = stage_.zero() >= 2 || is_last;
    if (is_fsdp() && first < end) start(Op::kAllGather, kWeightType, stage_.shard_of(end - 1));
    if (has_output) compute(output_time(stage_, hardware_.gpu, Pass::kBackward));
    LayerShard bucket;
    for (int layer = end - 1; layer >= first; --layer) {
      if (is_fsdp()) {
        // The layer's weights must be there; the reduce-scatter issued after them may still run.
        wait(layer == end - 1 ? 0 : 1);
        if (layer > first) start(Op::kAllGather, kWeightType, stage_.shard_of(layer - 1));
      }
      if (training_.recompute == Recompute::kFull) run_layer(layer, Pass::kForward);
      run_layer(layer, Pass::kBackward);

      bucket += stage_.shard_of(layer);
      if (reduces && (is_fsdp() || layer == first || fills_bucket(bucket))) {
        start(stage_.zero() == 0 ? Op::kAllReduce : Op::kReduceScatter, training_.gradient_type, bucket);
        if (is_last) sum_among_copies(bucket.dense);
        bucket = {};
      }
    }
  }

  void optimize() {
    wait(0);
    sum_among_copies(0);
    if (layout_.is_hybrid()) builder_.add(Wait{slot_of(Group::kDpReplicate)});
    const Signature gradient_norm = signature_of(Op::kAllReduce, DataType::kFloat32, 1);
    builder_.add(Collective{slot_of(Group::kWorld), gradient_norm});

    const LayerShard all = stage_.all_shards();
    const double updated = stage_.zero() == 0 ? all.dense + all.expert : stage_.own_parameters();
    builder_.add(Compute{.time = from_seconds(updated * kOptimizerBytes * training_.framework.memory_traffic /
                                              hardware_.gpu.memory_bandwidth.bytes_per_second) +
                                 scaled(training_.framework.sync_time, std::log2(hardware_.nodes)),
                         .pass = ++pass_});
  }

  const Stage& stage_;
  const Training& training_;
  const Model& model_;
  const Layout& layout_;
  const StageHardware& hardware_;
  ProgramBuilder builder_;
  double tokens_;
  Group dense_group_;
  std::map<std::pair<bool, Pass>, LayerTime> layer_times_;  ///< by whether the layer has experts
  std::map<std::pair<Group, Signature>, Duration> healthy_times_;
  double interference_ = 0;  ///< seconds that the next compute loses to overlapped calls
  double hidden_send_ = 0;   ///< seconds of a pipeline's send that each compute of this pass hides
  double host_bound_ = 1;
  double unsummed_parameters_ = 0;
  std::deque<int> awaited_layers_;  ///< the first of each bucket of weights that is still being gathered
  int pass_ = 0;
  int micro_batch_ = 0;
};

}  // namespace

bool Stage::has_experts_in(int layer) const {
  // Micro-batches pass the first chunk of every stage, then the second of each, and so on.
  int chunk = 0;
  while (chunk + 1 < chunks() && first_layer_of(chunk + 1) <= layer) ++chunk;
  int before = layer - first_layer_of(chunk);
  for (int other = 0; other < std::ssize(role.layers_by_stage) &&
                      (before < training.model.dense_layers || training.model.experts_every > 1);
       ++other)
    before += first_layer_of(chunk + (other < role.stage ? 1 : 0), role.layers_by_stage[other]);
  return training.model.has_experts_in(before);
}

LayerShard Stage::shard_of(int layer) const {
  const Model& model = training.model;
  const bool has_experts = has_experts_in(layer);
  LayerShard shard{.dense = model.common_parameters(has_experts)};
  if (has_experts)
    (layout.ep > 1 ? shard.expert : shard.dense) += model.expert_parameters() * model.experts / layout.ep;
  if (is_first() && layer == 0) shard.dense += model.embedding_parameters();
  if (is_last() && layer == role.layers - 1 && !(model.tied_embeddings && is_first()))
    shard.dense += model.embedding_parameters();
  return {shard.dense / layout.tp, shard.expert / expert_tp()};
}

double Stage::embedding_shard() const {
  const int copies =
      is_first() && is_last() && !training.model.tied_embeddings ? 2 : (is_first() || is_last() ? 1 : 0);
  return copies * training.model.embedding_parameters() / layout.tp;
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

Program transformer_program(const Stage& stage, const StageHardware& hardware) {
  return StageWriter(stage, hardware).write();
}

double model_flops_per_step(const Training& training) {
  return 3 * training.model.forward_flops(training.sequence_length) * training.global_batch *
         training.sequence_length;
}

}  // namespace faultline
