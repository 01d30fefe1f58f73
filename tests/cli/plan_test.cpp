// Capacity answers that once misled, and the search for a layout.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "cli/cli_fixture.hpp"

namespace faultline {
namespace {

class Capacity : public Cli {
 protected:
  nlohmann::json answer(const char* command, const std::string& scenario, const std::string& flags = "") {
    replace_file(folder / "s.yaml", scenario);
    const Outcome outcome = faultline("{} s.yaml --json {}", command, flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
};

TEST_F(Capacity, ASweepLeavesOutWhatDoesNotDivideAndNeverChoosesWhatDoesNotFit) {
  const auto result = answer(
      "study", R"({cluster: {nodes: 8}, workload: {model: llama3-70b, global_batch: 64, parallelism: {pp: 2}},
      study: {trials: 2, recovery: {detection_time: 30s}, sweep: {workload.parallelism.tp: [1, 3, 8]}}})",
      "--set workload.recompute=full");
  ASSERT_EQ(result.at("rows").size(), 2U);
  EXPECT_EQ(result.at("rows")[0].at("fits"), false);
  EXPECT_EQ(result.at("best").at("point"), 2);
  EXPECT_THAT(result.at("warnings").dump(), testing::HasSubstr("point 1 (workload.parallelism.tp=3) is left out"));
}

TEST_F(Capacity, AShardWithoutACopyComesFromACheckpoint) {
  const auto recovery = [&](const char* flags) {
    return answer(
               "run",
               R"({duration: 70s, cluster: {nodes: 4}, faults: [{kind: crash, node: 1, at: 30s}], recovery: {policy: replace},
        workload: {model: llama3-8b, parallelism: {tp: 8}, zero: 3, global_batch: 16, checkpoint: {every: 20s, takes: 1s}}})",
               flags)
        .at("recoveries")
        .at(0);
  };
  EXPECT_EQ(recovery("").at("policy"), "restart");
  EXPECT_GT(recovery("").at("steps_lost"), 0);
  EXPECT_EQ(recovery("--set workload.parallelism.shard=2").at("steps_lost"), 0);
  const auto from_memory = recovery("--set workload.checkpoint.in_memory=true");
  EXPECT_GT(from_memory.at("steps_lost"), 0);
  EXPECT_EQ(from_memory.at("resumed_at_s").get<double>() - from_memory.at("at_s").get<double>(), 10);
}

TEST_F(Capacity, TheStepAmongPausesIsTheSameForAnySeed) {
  std::vector<double> steps;
  for (const char* seed : {"--seed 1", "--seed 4", "--seed 5"}) {
    const auto row =
        answer("study", R"({cluster: {nodes: 4}, study: {trials: 2, recovery: {policy: ntp, detection_time: 20s}},
        workload: {model: llama3-8b, parallelism: {tp: 8}, global_batch: 16, noise: {gc_pause: {every: 60s, takes: 500ms}}}})",
               seed)
            .at("rows")
            .at(0);
    steps.push_back(row.at("rehearsed").at("step_s"));
    EXPECT_GE(row.at("rehearsed").at("resharding_overhead"), 0);
    EXPECT_LT(row.at("tokens_ci95").at(0), row.at("tokens"));
  }
  EXPECT_LT(std::ranges::max(steps) / std::ranges::min(steps), 1.03);
}

TEST_F(Capacity, ACheapStragglerIsKeptAndAFalseAlarmDrainsANode) {
  const auto row = [&](const char* flags) {
    return answer(
               "study",
               R"({cluster: {nodes: 16}, workload: {model: llama3-70b, global_batch: 64, parallelism: {tp: 8, pp: 4}, checkpoint: {every: 30min, takes: 30s}},
        study: {trials: 5, recovery: {detection_time: 1min}, failures: {per_1000_node_days: 20, mix: {throttle: 100%}, slow_factor: 1.05}}})",
               flags)
        .at("rows")
        .at(0);
  };
  const auto evicting = row("");
  EXPECT_GT(evicting.at("recoveries"), 5);
  // The last stage has no slack, and a quarter of the faults hit it.
  EXPECT_GT(evicting.at("rehearsed").at("kinds").at("throttle").at("slowdown"), 1.005);
  EXPECT_EQ(row("--set study.recovery.keep_below=10%").at("recoveries"), 0);
  EXPECT_EQ(evicting.at("wrong_drains"), 0);
  EXPECT_GT(row("--set study.false_alarms_per_1000_node_days=20").at("wrong_drains"), 5);
}

TEST_F(Capacity, TheRateAtWhichMoreSparesWinIsSimulated) {
  replace_file(
      folder / "s.yaml",
      R"({cluster: {nodes: 64}, workload: {step: [{op: compute, time: 1s}], checkpoint: {every: 30min, takes: 5s}},
      study: {trials: 40, price_per_gpu_hour: 2, failures: {per_1000_node_days: 6, repair: 2d}, recovery: {detection_time: 30s},
              sweep: {study.recovery.spares: [2, 8]}}})");
  EXPECT_THAT(faultline("study s.yaml").out, testing::HasSubstr("at 5 times the assumed one, spares 8 wins"));
}

TEST_F(Capacity, WrittenScenariosStillFindTheirFiles) {
  replace_file(folder / "config.json",
               R"({"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 896, "num_attention_heads": 7,
                   "intermediate_size": 2048, "vocab_size": 1000})");
  const double step =
      answer("plan", "{cluster: {nodes: 1}, workload: {model: {config: config.json}, global_batch: 8}}",
             "--out out")
          .at("rows")[0]
          .at("step_s");
  EXPECT_EQ(faultline("estimate out/best.yaml").status, 0);
  EXPECT_EQ(faultline("estimate out/best.yaml --set cluster.nodes=2 --set workload.global_batch=16").status, 0);
  EXPECT_EQ(faultline("calibrate s.yaml --step-time {}s --out out/fit.yaml", 2 * step).status, 0);
  EXPECT_EQ(faultline("estimate out/fit.yaml").status, 0);
  EXPECT_THAT(faultline("estimate s.yaml --set workload.parallelism.tp=2").err,
              testing::HasSubstr("7 attention heads"));
}

TEST_F(Capacity, AStepBeyondThePeakIsNoCalibration) {
  const double step =
      answer("estimate", "{cluster: {nodes: 1}, workload: {model: llama3-8b, global_batch: 64, zero: 3}}")
          .at("step_s");
  EXPECT_THAT(faultline("calibrate s.yaml --step-time {}s", 0.35 * step).err,
              testing::HasSubstr("of the GPUs' peak"));
}

TEST_F(Capacity, ExpertsAreNoFasterAcrossDomainsThanWithinOne) {
  const auto step = [&](int domain) -> double {
    return answer("estimate", R"({cluster: {nodes: 64, gpus_per_node: 4, gpu: gb300, nic: {bandwidth: 800G}},
        workload: {model: deepseek-v3, parallelism: {pp: 4, ep: 64}, sequence_length: 4096, global_batch: 4096}})",
                  fmt::format("--set cluster.nvlink_domain={}", domain))
        .at("step_s");
  };
  EXPECT_GT(step(32), 0.99 * step(64));
}

TEST_F(Capacity, AFaultsLossHasItsRecoveryAndNeedsNoEarlierStep) {
  // With 36 ranks, 100 s are a GPU-hour.
  const auto lost = [&](const char* flags) -> double {
    return answer("run", R"({duration: 200s, cluster: {nodes: 9, gpus_per_node: 4},
        workload: {step: [{op: compute, time: 1s}, {op: all_reduce, size: 1KiB}]}})",
                  flags)
        .at("injected")[0]
        .at("lost_gpu_hours");
  };
  EXPECT_NEAR(lost("--set 'faults=[{kind: throttle, rank: 1, at: 0s, factor: 2}]'"), 1, 0.05);
  EXPECT_NEAR(lost("--set 'faults=[{kind: stall, rank: 1, at: 0s}]'"), 2, 0.02);
  EXPECT_NEAR(lost("--set 'faults=[{kind: crash, rank: 1, at: 50s}]' --set 'recovery={policy: restart, "
                   "restart_time: 45s}'"),
              1, 0.05);
}

TEST_F(Capacity, APlanKeepsWhatIsGivenAndWritesAWinnerThatRuns) {
  const std::string job =
      R"({cluster: {nodes: 4}, workload: {model: llama3-8b, global_batch: 48, parallelism: {cp: 1}, micro_batch: 1},
      study: {price_per_gpu_hour: 2, recovery: {detection_time: 30s}}})";
  const auto whole = answer("plan", job, "--out out");
  const auto& rows = whole.at("rows");
  ASSERT_GT(rows.size(), 5U);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(rows[i].at("micro_batch"), 1);
    EXPECT_LE(rows[i].at("memory_bytes"), 80.0 * (1 << 30));
    EXPECT_GE(rows[i].at("cost_per_million_tokens"), rows[i > 0 ? i - 1 : 0].at("cost_per_million_tokens"));
  }
  EXPECT_EQ(nlohmann::json::parse(faultline("estimate out/best.yaml --json").out).at("step_s"),
            rows[0].at("step_s"));
  for (const char* flags : {"--shard 1/2 --out parts", "--shard 2/2 --out parts"}) answer("plan", job, flags);
  EXPECT_EQ(nlohmann::json::parse(read("parts/result.json")), whole);
  EXPECT_THAT(faultline("plan s.yaml --set workload.model=llama3-405b").err,
              testing::HasSubstr("fits in GPU memory"));
}

}  // namespace
}  // namespace faultline
