#include <map>
#include <utility>

#include <gtest/gtest.h>

#include "faultline/core/job/pacing.hpp"
#include "faultline/core/job/step_log.hpp"
#include "faultline/workloads/described_job.hpp"
#include "faultline/workloads/layer_time.hpp"
#include "faultline/workloads/pipeline.hpp"
#include "faultline/workloads/transformer.hpp"

namespace faultline {
namespace {

double pace_of(const Noise& noise, Rank rank, int replica, std::uint64_t step, const Compute& compute) {
  Pacing pacing{{{rank}, {replica}}, step};
  pacing.draw(noise, compute);
  return pacing.pace;
}

struct Tally {
  Duration compute{};
  std::map<std::pair<Group, Op>, int> calls;
  std::map<std::pair<Group, Op>, double> bytes;
  std::vector<int> micro_batches;  ///< of each pass, in order
  Duration compute_after_first_reduction{};
};

Tally tally(Training training, const Layout& layout, int stage = 0) {
  training.framework.kernel_time = 0s;
  training.framework.attention_efficiency = 1;
  Tally sum;
  int pass = -1;
  bool has_reduced = false;
  const auto compute = [&](const Compute& work, int count) {
    sum.compute += work.time * count;
    if (work.micro_batch == Compute::kNoMicroBatch) return;
    if (has_reduced) sum.compute_after_first_reduction += work.time * count;
    if (std::exchange(pass, work.pass) != work.pass) sum.micro_batches.push_back(work.micro_batch);
  };
  const auto call = [&](const Collective& collective, int count) {
    has_reduced = has_reduced || collective.signature.op == Op::kReduceScatter;
    sum.calls[{group_in(collective.slot).value(), collective.signature.op}] += count;
    sum.bytes[{group_in(collective.slot).value(), collective.signature.op}] +=
        static_cast<double>(collective.signature.size.count) * count;
  };
  const Cluster cluster{.pools = {{layout.ranks()}}, .gpus_per_node = 1};
  Gpu gpu = gpu_preset("h100");
  gpu.memory_bandwidth = {1e18};  // so that only FLOPs count
  const Role role = assign_roles({layout, training}, cluster, Survivors({layout, training}, {})).roles.at(stage);
  for (const Instruction& instruction :
       transformer_program({training, layout, role}, {gpu, [](Group, const Signature&) { return 0s; }})) {
    if (const auto* work = std::get_if<Compute>(&instruction)) compute(*work, 1);
    if (const auto* collective = std::get_if<Collective>(&instruction)) call(*collective, 1);
    if (const auto* stretch = std::get_if<Stretch>(&instruction)) {
      compute(stretch->compute, stretch->count);
      call(stretch->collective, stretch->count);
    }
  }
  return sum;
}

Training llama(int global_batch, int zero = 1) {
  Training training{.model = model_preset("llama3-8b"), .global_batch = global_batch, .zero = zero};
  training.framework = find_by_name(framework_presets(), "megatron", "framework");
  return training;
}

TEST(Model, PresetsHaveTheSizesInTheirNames) {
  for (const auto& [name, billions] :
       {std::pair("llama3-8b", 8.0), std::pair("llama3-70b", 70.6), std::pair("llama3-405b", 405.0),
        std::pair("gpt3-175b", 175.0), std::pair("mixtral-8x7b", 46.7), std::pair("mixtral-8x22b", 141.0),
        std::pair("qwen3-30b-a3b", 30.5), std::pair("qwen3-235b-a22b", 235.0), std::pair("deepseek-v3", 671.0)}) {
    EXPECT_NEAR(model_preset(name).parameters() / 1e9, billions, billions / 100) << name;
  }
}

TEST(Layout, TpVariesFastestThenCpDpAndPp) {
  const Layout layout{.tp = 2, .cp = 2, .ep = 2, .dp = 4, .pp = 2};
  EXPECT_EQ(layout.group_of(21, Group::kTp), (Ranks{20, 21}));
  EXPECT_EQ(layout.group_of(21, Group::kCp), (Ranks{21, 23}));
  EXPECT_EQ(layout.group_of(21, Group::kEp), (Ranks{17, 21}));
  EXPECT_EQ(layout.group_of(21, Group::kDp), (Ranks{17, 21, 25, 29}));
  EXPECT_EQ(layout.group_of(21, Group::kPp), (Ranks{5, 21}));
  EXPECT_EQ(layout.group_of(21, Group::kExpertDp), (Ranks{21, 23, 29, 31}));
}

TEST(Cluster, LeavesFollowTheFabric) {
  Cluster cluster{.pools = {{4}}, .gpus_per_node = 4, .nic = {.per_node = 2}, .fabric = {.nodes_per_leaf = 2}};
  EXPECT_EQ(cluster.leaves(), 4);
  EXPECT_EQ(cluster.ranks_on_leaf(3), (Ranks{10, 11, 14, 15}));
  cluster.fabric.kind = FabricKind::kFatTree;
  EXPECT_EQ(cluster.ranks_on_leaf(1), (Ranks{8, 9, 10, 11, 12, 13, 14, 15}));
}

TEST(Transformer, PipelineAlternatesForwardAndBackwardAfterItsWarmUp) {
  EXPECT_EQ(tally(llama(4), {.pp = 3}, 0).micro_batches, (std::vector{0, 1, 2, 0, 3, 1, 2, 3}));
  EXPECT_EQ(tally(llama(4), {.pp = 3}, 2).micro_batches, (std::vector{0, 0, 1, 1, 2, 2, 3, 3}));
}

TEST(Pipeline, InterleavingTakesEveryMicroBatchThroughEveryChunkAndBack) {
  for (const int micro_batches : {1, 3, 4, 10}) {
    std::map<int, std::vector<int>> chunks_by_micro_batch;
    for (const Move& move : pipeline_moves(4, 1, 3, micro_batches)) {
      if (move.kind != Move::Kind::kExchange) chunks_by_micro_batch[move.micro_batch].push_back(move.chunk);
    }
    EXPECT_EQ(std::ssize(chunks_by_micro_batch), micro_batches);
    for (const auto& [micro_batch, chunks] : chunks_by_micro_batch)
      EXPECT_EQ(chunks, (std::vector{0, 1, 2, 2, 1, 0}));
  }
}

TEST(Roles, FasterPoolsGetMoreMicroBatchesOrMoreLayers) {
  Cluster cluster{.pools = {{1}, {1}}, .gpus_per_node = 2, .nvlink_domain = 2};
  cluster.pools[1].gpu.tflops *= 3;
  const auto shares = [&](const Layout& layout, int zero) {
    std::vector<std::pair<int, int>> layers_and_micro_batches;
    for (const Role& role :
         assign_roles({layout, llama(16, zero)}, cluster, Survivors({layout, llama(16, zero)}, {})).roles)
      layers_and_micro_batches.emplace_back(role.layers, role.micro_batches);
    return layers_and_micro_batches;
  };
  using Shares = std::vector<std::pair<int, int>>;
  EXPECT_EQ(shares({.dp = 4}, 1), (Shares{{32, 2}, {32, 6}}));
  EXPECT_EQ(shares({.dp = 4}, 3), (Shares{{32, 4}, {32, 4}}));
  EXPECT_EQ(shares({.dp = 2, .pp = 2}, 1), (Shares{{8, 8}, {24, 8}}));
}

TEST(Memory, ShardingAndRecomputationMakeALayoutFit) {
  const auto warnings = [](const Training& training) {
    return DescribedJob({}, {{.dp = 8}, training}, {}, 1).warnings();
  };
  ASSERT_EQ(warnings(llama(8, 0)).size(), 1U);
  EXPECT_NE(warnings(llama(8, 0))[0].find("weights 15, gradients 15, optimizer 90"), std::string::npos);
  EXPECT_TRUE(warnings(llama(8, 3)).empty());
  Training long_context = llama(8, 3);
  long_context.sequence_length = 65536;
  EXPECT_EQ(warnings(long_context).size(), 1U);
  long_context.recompute = Recompute::kFull;
  EXPECT_TRUE(warnings(long_context).empty());
}

TEST(Transformer, StagesTogetherComputeTheModelsFlops) {
  const Layout layout{.tp = 4, .cp = 2, .dp = 8, .pp = 3};
  double seconds = 0;
  for (int stage = 0; stage < layout.pp; ++stage)
    seconds += to_seconds(tally(llama(64), layout, stage).compute) * 64;
  // Flash attention computes its scores again in the backward pass, which is no part of the model's FLOPs.
  const double rescoring = 0.5 * 64 * 8192 * 32 * llama(64).model.score_flops(4096);
  const double large_products = 989e12 * gpu_preset("h100").efficiency * kLargeProductGain;
  EXPECT_NEAR(seconds * large_products / (model_flops_per_step(llama(64)) + rescoring), 1, 0.01);
}

TEST(Transformer, GradientBucketsCoverEveryParameterAndOverlapTheBackwardPass) {
  Tally sum = tally(llama(8), {.tp = 2, .dp = 4});
  EXPECT_EQ((sum.calls[{Group::kTp, Op::kAllReduce}]), 2 * 32 * 4);
  EXPECT_GT((sum.calls[{Group::kDp, Op::kReduceScatter}]), 10);
  EXPECT_NEAR((sum.bytes[{Group::kDp, Op::kReduceScatter}]), 2 * llama(8).model.parameters() / 2, 1e3);
  EXPECT_NEAR(ratio(sum.compute_after_first_reduction, sum.compute), 0.3, 0.03);
}

TEST(Transformer, ZeroStagesChooseTheirCollectives) {
  const auto calls = [](int zero, Op op) { return tally(llama(8, zero), {.dp = 4}).calls[{Group::kDp, op}]; };
  EXPECT_EQ(calls(0, Op::kAllReduce), 32);
  EXPECT_EQ(calls(0, Op::kAllGather), 0);
  EXPECT_EQ(calls(1, Op::kReduceScatter), 32);
  EXPECT_EQ(calls(2, Op::kReduceScatter), 2 * 32);
  EXPECT_EQ(calls(3, Op::kAllGather), 2 * 2 * 32);
}

TEST(Transformer, ExpertsAndContextAddTheirOwnCollectives) {
  Tally sum = tally({.model = model_preset("mixtral-8x7b"), .global_batch = 8}, {.cp = 2, .ep = 4, .dp = 8});
  EXPECT_EQ((sum.calls[{Group::kEp, Op::kAllToAll}]), 4 * 32);
  EXPECT_EQ((sum.calls[{Group::kCp, Op::kAllGather}]), 2 * 32);
  EXPECT_NEAR((sum.bytes[{Group::kExpertDp, Op::kReduceScatter}]), 2.0 * 32 * 2 * 3 * 4096 * 14336, 1e3);
}

TEST(Layout, FoldedExpertsAndShardsAreNeighbours) {
  const Layout layout{.tp = 2, .ep = 8, .dp = 8, .shard = 2, .is_ep_folded = true};
  EXPECT_EQ(layout.group_of(9, Group::kEp), (Ranks{8, 9, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(layout.group_of(9, Group::kExpertDp), (Ranks{1, 9}));
  EXPECT_EQ(layout.group_of(9, Group::kDpShard), (Ranks{9, 11}));
  EXPECT_EQ(layout.group_of(9, Group::kDpReplicate), (Ranks{1, 5, 9, 13}));
  EXPECT_EQ(layout.coupled_replicas(), 4);
}

TEST(Transformer, HsdpSumsEachShardAmongTheCopiesOnceAStep) {
  Tally sum = tally(llama(32, 3), {.dp = 16, .shard = 8});
  const double bytes = 2 * llama(32).model.parameters();
  EXPECT_NEAR((sum.bytes[{Group::kDpShard, Op::kReduceScatter}]), 2 * bytes, 1e3);
  EXPECT_NEAR((sum.bytes[{Group::kDpReplicate, Op::kAllReduce}]), bytes / 8, 1e3);
}

TEST(Transformer, LeadingDenseLayersHaveNoAllToAllUnderAnyInterleaving) {
  for (const int chunks : {1, 2, 8, 15}) {
    const Training training{.model = model_preset("deepseek-v3"), .global_batch = 8, .virtual_stages = chunks};
    int calls = 0;
    for (int stage = 0; stage < 4; ++stage)
      calls += tally(training, {.ep = 8, .dp = 8, .pp = 4}, stage).calls[{Group::kEp, Op::kAllToAll}];
    EXPECT_EQ(calls, 4 * (61 - 3)) << chunks;
  }
}

TEST(Transformer, FullRecomputationAddsAForwardPass) {
  Training training = llama(8);
  const Duration plain = tally(training, {.dp = 8}).compute;
  training.recompute = Recompute::kFull;
  EXPECT_NEAR(ratio(tally(training, {.dp = 8}).compute, plain), 1.3, 0.03);
}

TEST(Noise, ANormalDrawIsBoxAndMullersWhetherAloneOrInABatch) {
  const RandomStream stream(3, RandomSource::kJitter);
  std::vector<std::uint64_t> prefixes(5000);
  for (std::size_t i = 0; i < prefixes.size(); ++i) prefixes[i] = stream.prefix(i);
  std::vector<double> draws(prefixes.size());
  RandomStream::normals_after(prefixes, 7, draws.data());
  for (std::size_t i = 0; i < draws.size(); ++i) {
    const double turns = (static_cast<double>(scramble(stream.prefix(i, 7)) >> 12) + 0.5) * 0x1p-52;
    EXPECT_NEAR(draws[i], std::sqrt(-2 * std::log(stream.uniform(i, 7))) * std::cos(2 * std::numbers::pi * turns),
                1e-9);
    EXPECT_EQ(draws[i], stream.normal(i, 7));
  }
}

TEST(Noise, EachKindVariesAlongItsOwnAxes) {
  const auto noise = [](const NoiseSettings& settings) { return Noise(settings, 7); };
  const Compute first{1ms, 0, 0};
  const Noise jitter = noise({.jitter = 0.02});
  double squares = 0;
  for (std::uint64_t step = 0; step < 10'000; ++step)
    squares += std::pow(pace_of(jitter, 0, 0, step, first) - 1, 2);
  EXPECT_NEAR(std::sqrt(squares / 10'000), 0.02, 0.001);

  const Noise spread = noise({.jitter = 0, .gpu_spread = 0.02});
  EXPECT_EQ(pace_of(spread, 0, 0, 1, first), pace_of(spread, 0, 0, 9, {1ms, 5, 3}));
  EXPECT_NE(pace_of(spread, 0, 0, 1, first), pace_of(spread, 1, 0, 1, first));

  const Noise imbalance = noise({.jitter = 0, .sequence_imbalance = 0.1});
  EXPECT_EQ(pace_of(imbalance, 0, 0, 1, first), pace_of(imbalance, 1, 0, 1, {1ms, 5, 0}));
  EXPECT_NE(pace_of(imbalance, 0, 0, 1, first), pace_of(imbalance, 2, 1, 1, first));

  const Noise gc = noise({.gc_pause = Pause{2min, 300ms}});
  Duration total{};
  for (std::uint64_t pause = 0; pause < 10'000; ++pause) total += gc.time_to_gc_pause(3, pause);
  EXPECT_NEAR(to_seconds(total) / 10'000, 120, 4);
}

TEST(StepLog, CheckpointsComeAfterTrainingTimeAndAreNoPartOfAStep) {
  StepLog log(1, Pause{25s, 100s});
  Duration now{};
  std::vector<std::uint64_t> checkpoints;
  for (std::uint64_t step = 0; step < 7; ++step) {
    now += 10s;
    const Duration pause = log.end_step(step, now);
    if (pause > 0s) checkpoints.push_back(step);
    now += pause;
  }
  EXPECT_EQ(checkpoints, (std::vector<std::uint64_t>{2, 5}));
  EXPECT_EQ(log.statistics().median, 10s);
}

}  // namespace
}  // namespace faultline
