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
