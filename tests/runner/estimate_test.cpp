#include "faultline/runner/estimate.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "faultline/core/files.hpp"
#include "faultline/runner/cluster_health.hpp"
#include "faultline/runner/run.hpp"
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

TEST(Estimate, IsTheStepOfARun) {
  for (const char* job : {"parallelism: {tp: 8, pp: 2}",
                          "parallelism: {tp: 4, cp: 2}, zero: 3, noise: {network: 20%, gpu_spread: 2%}"}) {
    const std::string yaml = fmt::format(
        "{{duration: 60s, cluster: {{nodes: 4, nic: {{per_node: 2}}}}, workload: {{model: llama3-8b, "
        "global_batch: 16, {}}}}}",
        job);
    std::vector<Step> steps = Simulated(yaml, sim::Fidelity::kFlow).steps.log;
    steps.resize(6);
    EXPECT_EQ(estimate_job(parse_scenario(yaml, "job.yaml")).step, statistics_of(steps).median) << job;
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

TEST(Calibration, OneStepGivesAFileThatPredictsOtherLayouts) {
  const ScratchFolder folder;
  replace_file(folder / "job.yaml", kDense);
  const std::string slower = "workload.framework={speed: 0.8}";
  const StepCalibration fit = calibrate_step(folder / "job.yaml", {}, estimate_of({slower}).step);
  const std::string other = "workload.parallelism={tp: 8}";
  EXPECT_NEAR(ratio(estimate_job(parse_scenario(fit.scenario, "fit.yaml", {other})).step,
                    estimate_of({slower, other}).step),
              1, 0.002);
  EXPECT_THAT([&] { calibrate_step(folder / "job.yaml", {}, 1ms); },
              testing::ThrowsMessage<InputError>(HasSubstr("no software")));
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
