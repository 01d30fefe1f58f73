#include "faultline/runner/estimate/estimate.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "faultline/core/files.hpp"
#include "faultline/runner/estimate/calibrate_software.hpp"
#include "faultline/runner/estimate/cluster_health.hpp"
#include "faultline/runner/run/run.hpp"
#include "scratch_folder.hpp"
#include "sim/simulated.hpp"

namespace faultline {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kDense =
    "{cluster: {nodes: 4}, workload: {model: llama3-8b, parallelism: {tp: 2, pp: 2}, global_batch: 32}}";

JobEstimate estimate_of(const std::vector<std::string>& overrides) {
  return estimate_job(parse_scenario(kDense, "job.yaml", overrides));
}
double step_of(const std::vector<std::string>& overrides) { return to_seconds(estimate_of(overrides).step); }

TEST(Estimate, AgreesWithBothFidelitiesOnEachKindOfJob) {
  const std::string experts =
      "model: {layers: 4, hidden: 2048, experts: 16, expert_ffn: 2048, shared_experts: 1, dense_layers: 1, "
      "vocabulary: 8192}";
  const std::string dense = "model: {layers: 4, hidden: 4096, vocabulary: 8192}";
  for (const std::string& job :
       {dense + ", parallelism: {tp: 2, pp: 2}, virtual_stages: 2, precision: fp8",
        dense + ", parallelism: {shard: 4}, framework: torchtitan",
        dense + ", parallelism: {cp: 2}, zero: 3, framework: fsdp1, recompute: selective",
        dense + ", parallelism: {tp: 4}, zero: 0, framework: megatron-2021, sequence_length: 2048",
        experts + ", parallelism: {tp: 2, ep: 8}", experts + ", parallelism: {tp: 2, ep: 2}"}) {
    const auto yaml = [&](Duration duration) {
      return fmt::format(
          "{{duration: {}, cluster: {{nodes: 2, gpus_per_node: 4}}, workload: {{global_batch: 16, {}}}}}",
          to_string(duration), job);
    };
    const JobEstimate estimate = estimate_job(parse_scenario(yaml(1s), "job.yaml"));
    const double flow = Simulated(yaml(4 * estimate.step), sim::Fidelity::kFlow).step_seconds();
    EXPECT_NEAR(to_seconds(estimate.step) / flow, 1, 0.02) << job;
    EXPECT_NEAR(Simulated(yaml(4 * estimate.step), sim::Fidelity::kStep).step_seconds() / flow, 1, 0.03) << job;
    Duration parts{};
    for (const auto& [name, time] : estimate.breakdown) parts += time;
    EXPECT_NEAR(ratio(parts, estimate.step), 1, 1e-6);
  }
}

TEST(Estimate, EcmpCostsASmallClusterNothingAsEveryMessageShows) {
  const auto yaml = [](const char* routing) {
    return fmt::format(
        "{{duration: 300ms, cluster: {{nodes: 6, fabric: {{kind: fat_tree, nodes_per_leaf: 3, routing: {}}}}}, "
        "workload: {{step: [{{op: compute, time: 100ms}}, {{op: all_reduce, size: 1GiB}}, {{op: all_to_all, size: "
        "1GiB}}]}}}}",
        routing);
  };
  const double exact = Simulated(yaml("ecmp"), sim::Fidelity::kStep).step_seconds();
  for (const char* routing : {"ecmp", "adaptive"})
    EXPECT_NEAR(to_seconds(estimate_job(parse_scenario(yaml(routing), "job.yaml")).step) / exact, 1, 0.01)
        << routing;
}

TEST(Estimate, IsTheStepOfARun) {
  for (const char* job : {"parallelism: {tp: 8, pp: 2}",
                          "parallelism: {tp: 4, cp: 2}, zero: 3, noise: {jitter: 5%, gpu_spread: 2%}"}) {
    const std::string yaml = fmt::format(
        "{{duration: 60s, cluster: {{nodes: 4, nic: {{per_node: 2}}}}, workload: {{model: llama3-8b, "
        "global_batch: 16, {}}}}}",
        job);
    std::vector<Step> steps = Simulated(yaml, sim::Fidelity::kFlow).steps.log;
    steps.resize(6);
    EXPECT_EQ(estimate_job(parse_scenario(yaml, "job.yaml")).step, steps.back().end / 6) << job;
  }
}

TEST(Estimate, NarrowPrecisionGainsLessThanItsPeakAndNeedsAGpuThatHasIt) {
  const double gain = step_of({}) / step_of({"workload.precision=fp8"});
  EXPECT_GT(gain, 1.15);
  EXPECT_LT(gain, 1.7);
  EXPECT_THAT([] { step_of({"workload.precision=nvfp4"}); },
              testing::ThrowsMessage<InputError>(HasSubstr("h100 cannot compute in nvfp4")));
}

TEST(Estimate, SmallMatricesAreLessEfficient) {
  const auto mfu = [](const char* model) {
    return estimate_of(
               {model, "workload.parallelism={}", "workload.sequence_length=1024", "workload.global_batch=4096"})
        .throughput.value()
        .mfu;
  };
  EXPECT_LT(mfu("workload.model={layers: 4, hidden: 1024, vocabulary: 1024}"),
            0.7 * mfu("workload.model={layers: 4, hidden: 8192, vocabulary: 1024}"));
}

TEST(Estimate, UnevenExpertsLengthenARun) {
  const auto step = [](const char* imbalance) {
    return Simulated(fmt::format("{{duration: 1s, cluster: {{nodes: 1}}, workload: {{model: {{layers: 4, hidden: "
                                 "4096, experts: 8, vocabulary: 1024}}, "
                                 "parallelism: {{ep: 8}}, noise: {{expert_imbalance: {}}}}}}}",
                                 imbalance),
                     sim::Fidelity::kFlow)
        .step_seconds();
  };
  EXPECT_GT(step("20%"), 1.08 * step("0%"));
}

TEST(Estimate, AnOversubscribedSpineSlowsOnlyAScatteredJob) {
  std::vector<std::string> job{"workload.parallelism={}", "workload.zero=3",
                               "workload.model={layers: 4, hidden: 4096}"};
  const double plain = step_of(job);
  job.emplace_back("cluster.fabric.oversubscription=8:1");
  EXPECT_NEAR(step_of(job) / plain, 1, 0.03);
  job.emplace_back("cluster.placement=scattered");
  EXPECT_GT(step_of(job) / plain, 1.3);
}

TEST(Estimate, WarnsOfRacksThatAreMissingOrThatGroupsStraddle) {
  std::vector<std::string> racks{"cluster={nodes: 32, gpus_per_node: 4, gpu: gb200}",
                                 "workload.parallelism={tp: 16}"};
  EXPECT_THAT(estimate_of(racks).warnings, ElementsAre(HasSubstr("nvlink_domain: 72")));
  racks.emplace_back("cluster.nvlink_domain=72");
  EXPECT_THAT(estimate_of(racks).warnings, ElementsAre(HasSubstr("used_per_domain: 64")));
  const double straddling = step_of(racks);
  racks.insert(racks.end(), {"cluster.used_per_domain=64", "recovery.policy=replace"});
  EXPECT_THAT(estimate_of(racks).warnings, testing::IsEmpty());
  EXPECT_LT(step_of(racks), straddling);
  EXPECT_EQ(parse_scenario(kDense, "job.yaml", racks).recovery.value().spares, 4);
}

TEST(Estimate, IsTheMeanStepOfAJobThatPausesOnEverySeed) {
  const auto yaml = [](const char* more) {
    return fmt::format(
        "{{duration: 30min, cluster: {{nodes: 4}}, workload: {{model: llama3-8b, global_batch: 32, "
        "noise: {{gc_pause: {{every: 60s, takes: 500ms}}}}}}, {}}}",
        more);
  };
  const Duration step = estimate_job(parse_scenario(yaml("seed: 2"), "job.yaml")).step;
  EXPECT_EQ(step, estimate_job(parse_scenario(yaml("seed: 3"), "job.yaml")).step);
  const std::vector<Step> log = Simulated(yaml("seed: 4"), sim::Fidelity::kFlow).steps.log;
  EXPECT_NEAR(ratio(step, log.back().end / std::ssize(log)), 1, 0.02);
}

TEST(Estimate, ALayerTakesAtLeastWhatTheHostNeedsToLaunchIt) {
  const auto step = [](const char* length) {
    return step_of({"workload.parallelism={tp: 8}", "cluster.nodes=1", "workload.global_batch=16", length});
  };
  EXPECT_NEAR(step("workload.sequence_length=1024") / step("workload.sequence_length=256"), 1, 0.02);
  EXPECT_GT(step("workload.sequence_length=32768") / step("workload.sequence_length=16384"), 1.9);
}

TEST(Estimate, ACalibratedFabricIsTakenAtItsWord) {
  const std::vector<std::string> tuned{"workload.framework={fabric_time: 0s, tp_latency: 0s}",
                                       "workload.parallelism={tp: 16}"};
  EXPECT_GT(step_of({tuned[1]}), 1.3 * step_of(tuned));
  EXPECT_NEAR(step_of({tuned[1], "cluster.nic.efficiency=97%"}) / step_of(tuned), 1, 0.01);
}

TEST(Estimate, TheRangeIsWiderWhereLessIsKnown) {
  const auto width = [](const std::vector<std::string>& changes) {
    const JobEstimate estimate = estimate_of(changes);
    EXPECT_LT(estimate.range[0], estimate.step);
    return ratio(estimate.range[1], estimate.step);
  };
  for (const char* unlike : {"cluster.gpu=mi300x", "workload.model=mixtral-8x7b", "workload.parallelism={tp: 16}"})
    EXPECT_GT(width({unlike}), width({}) + 0.02) << unlike;
}

TEST(Estimate, LargeLogitsUnderTensorParallelismRunOutOfMemory) {
  // Measured in pytorch/torchtitan issue 1690.
  const char* qwen =
      "workload.model={layers: 64, hidden: 5120, heads: 64, kv_heads: 8, head_dim: 128, ffn: 25600, "
      "vocabulary: 151936}";
  const auto memory = [&](int micro_batch) {
    return estimate_of({"cluster.gpu={preset: h100, memory: 95GiB}", "workload.parallelism={tp: 8}",
                        "workload.zero=3", qwen, "workload.framework=torchtitan", "workload.recompute=full",
                        "workload.sequence_length=4096", "workload.global_batch=256",
                        fmt::format("workload.micro_batch={}", micro_batch)})
        .memory.front();
  };
  EXPECT_NEAR(memory(16).need.total() * 0x1p-30 / 43.5, 1, 0.1);
  EXPECT_NEAR(memory(32).need.total() * 0x1p-30 / 70.8, 1, 0.1);
  EXPECT_LT(memory(32).share(), 1);
  EXPECT_GT(memory(64).share(), 1);
}

class Software : public testing::Test {
 protected:
  Software() { replace_file(file, kDense); }

  static std::string measured(const std::string& change) {
    const std::string step = to_string(estimate_of({kTrue, change}).step);
    return step + '@' + change;
  }

  static double error_of(const SoftwareCalibration& fit, const std::string& change) {
    return ratio(estimate_job(parse_scenario(fit.scenario, "fit.yaml", {change})).step,
                 estimate_of({kTrue, change}).step) -
           1;
  }

  static constexpr const char* kTrue = "workload.framework={speed: 0.8, fabric_time: 4ms, activation_memory: 1.3}";
  ScratchFolder folder;
  std::string file = folder / "job.yaml";
};

TEST_F(Software, OneStepIsMetAndNarrowsTheRange) {
  const SoftwareCalibration fit = calibrate_software(file, {}, {measured("seed=1")}, {});
  EXPECT_NEAR(error_of(fit, "seed=1"), 0, 0.002);
  const auto width = [](const JobEstimate& estimate) { return ratio(estimate.range[1], estimate.range[0]); };
  EXPECT_LT(width(estimate_job(parse_scenario(fit.scenario, "fit.yaml"))), width(estimate_of({})));
  EXPECT_THAT([&] { calibrate_software(file, {}, {"1ms"}, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("no software")));
}

TEST_F(Software, MeasurementsThatCannotBeTrueAreNamed) {
  const JobEstimate plain = estimate_of({});
  const std::string at_the_peak = to_string(scaled(plain.step, 1.05 * plain.throughput.value().mfu));
  EXPECT_THAT([&] { calibrate_software(file, {}, {at_the_peak}, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("of the GPUs' peak")));
  EXPECT_THAT([&] { calibrate_software(file, {}, {}, parse_bytes("81GiB")); },
              testing::ThrowsMessage<InputError>(HasSubstr("more than the GPUs have")));
  EXPECT_THAT(calibrate_software(file, {}, {"1.5s", "3s"}, {}).warnings, Contains(HasSubstr("no one software")));
}

TEST_F(Software, SeveralStepsTellComputeFromTheNetwork) {
  const SoftwareCalibration fit =
      calibrate_software(file, {},
                         {measured("workload.global_batch=1024"), measured("workload.parallelism={tp: 16}"),
                          measured("workload.parallelism={tp: 1}"), measured("cluster.nodes=8")},
                         {});
  for (const char* other : {"workload.parallelism={tp: 4}", "cluster.nodes=16"})
    EXPECT_NEAR(error_of(fit, other), 0, 0.03) << other;
}

TEST_F(Software, APeakOfMemoryCarriesOverToAnotherMicroBatch) {
  const auto reserved = [](const JobEstimate& estimate) {
    return std::ranges::max(estimate.memory, {}, &RoleMemory::share).need.total();
  };
  const SoftwareCalibration fit =
      calibrate_software(file, {}, {}, Bytes{static_cast<std::uint64_t>(reserved(estimate_of({kTrue})))});
  const std::string other = "workload.micro_batch=2";
  EXPECT_NEAR(reserved(estimate_job(parse_scenario(fit.scenario, "fit.yaml", {other}))) /
                  reserved(estimate_of({kTrue, other})),
              1, 0.002);
  EXPECT_THAT([&] { calibrate_software(file, {}, {}, Bytes{1 << 30}); },
              testing::ThrowsMessage<InputError>(HasSubstr("no change")));
}

TEST(Calibration, NamesSlowNicsAndTheNodeThatAllSlowPairsShare) {
  const auto pair = [](const char* a, const char* b, Duration time) {
    return sim::NcclRun{.nodes = 2, .gpus_per_node = 8, .rows = {{Bytes{1 << 30}, time}}, .hosts = {a, b}};
  };
  std::vector runs{pair("a", "b", 10ms), pair("a", "c", 11ms), pair("b", "c", 10ms)};
  EXPECT_THAT(signs_of_sickness({}, {}, runs), testing::IsEmpty());
  EXPECT_THAT(signs_of_sickness({}, {.nic = {.efficiency = 0.39}}, runs),
              ElementsAre(HasSubstr("only 39% of their line rate")));
  runs.insert(runs.end(), {pair("a", "d", 20ms), pair("b", "d", 21ms), pair("c", "d", 19ms)});
  EXPECT_THAT(signs_of_sickness({}, {}, runs),
              Contains(testing::AllOf(HasSubstr("b with d (2.1 times)"), HasSubstr("check d,"))));
}

TEST(Damage, CountsWhatFaultsAndCheckpointsCost) {
  const auto damage_with = [](const std::string& change) {
    return run_scenario(
               parse_scenario(
                   "{duration: 100s, cluster: {nodes: 36, gpus_per_node: 1}, workload: {noise: {jitter: 0%}, "
                   "step: [{op: compute, time: 1s}, {op: barrier}]}}",
                   "job.yaml", {change}))
        .damage;
  };
  const Damage slow = damage_with("faults=[{kind: throttle, rank: 1, at: 20s, for: 40s, factor: 2}]");
  EXPECT_NEAR(to_seconds(slow.by_fault[0].step_before.value()), 1, 0.01);
  EXPECT_NEAR(to_seconds(slow.by_fault[0].step_during.value()), 2, 0.01);
  EXPECT_NEAR(slow.by_fault[0].lost_gpu_hours.value(), 0.2, 0.01);
  EXPECT_NEAR(slow.lost_gpu_hours.value(), 0.2, 0.01);
  const Damage hung = damage_with("faults=[{kind: stall, rank: 1, at: 20s}]");
  EXPECT_EQ(hung.by_fault[0].step_during, std::nullopt);
  EXPECT_NEAR(hung.lost_gpu_hours.value(), 0.8, 0.02);
  const Damage saving = damage_with("workload.checkpoint={every: 5s, takes: 45s}");
  EXPECT_NEAR(saving.checkpoint_share, 0.9, 0.01);
  EXPECT_NEAR(saving.lost_gpu_hours.value(), 0.9, 0.01);
}

TEST(Damage, CountsEveryStepThatARealJobsReportStandsFor) {
  StepStatistics steps{.completed = 160};
  for (int second = 1; second <= 8; ++second) steps.log.push_back({second * 1s, 50ms, {}, 20});
  // Of ten seconds, the last two have no step. With 3,600 ranks a second is a GPU-hour.
  EXPECT_NEAR(damage_of(steps, {}, {10s, 3600}).lost_gpu_hours.value(), 2, 0.06);
}

}  // namespace
}  // namespace faultline
