// The policies in single simulated runs.
#include <gtest/gtest.h>

#include "faultline/config/load.hpp"
#include "faultline/runner/diagnose/diagnose.hpp"
#include "faultline/runner/run/run.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

constexpr const char* kJob = R"(
duration: 100s
cluster: {nodes: 4, gpus_per_node: 4, power_headroom: 80%}
workload:
  parallelism: {tp: 4}
  step: [{op: compute, time: 250ms}, {op: all_reduce, size: 4MiB, group: tp}, {op: all_reduce, size: 64MiB, group: dp}]
  checkpoint: {every: 15s, takes: 1s}
telemetry: {profile: full}
detectors: [faultline]
recovery: {restart_time: 20s, reconfigure_time: 2s}
)";

RunResult run(const std::string& policy, const std::string& faults, std::vector<std::string> overrides = {},
              const RunOptions& options = {}) {
  overrides.insert(overrides.begin(), {"recovery.policy=" + policy, "faults=[" + faults + "]"});
  return run_scenario(parse_scenario(kJob, "job.yaml", overrides), options);
}

Recovery only_recovery(const RunResult& result) {
  const std::vector<Recovery>& recoveries = result.recoveries.value();
  EXPECT_EQ(recoveries.size(), 1);
  return recoveries.at(0);
}

constexpr const char* kGpuHang = "{kind: gpu_hang, rank: 5, at: 25s}";

TEST(Recovery, EveryPolicyGetsEveryKindOfFaultGoingAgain) {
  for (const Policy& policy : policies()) {
    for (const std::string kind : {"stall", "mismatch", "gpu_hang", "crash", "link_drop", "throttle, factor: 2",
                                   "link_degrade, factor: 8"}) {
      SCOPED_TRACE(std::string(policy.name) + ", " + kind);
      const RunResult result = run(std::string(policy.name), "{rank: 5, at: 25s, kind: " + kind + "}");
      EXPECT_EQ(result.detectors.front().diagnoses.size(), 1);
      if (policy.name == "restart_on_hang" && kind.find("factor") != std::string::npos) {
        EXPECT_TRUE(result.recoveries.value().empty());
        continue;
      }
      EXPECT_EQ(only_recovery(result).ranks, Ranks{5});
      EXPECT_GT(result.steps.log.back().end, 98s);
      EXPECT_LT(result.steps.log.back().time, 280ms);
    }
  }
}

TEST(Recovery, UnderARealProbeTooThoughItMayNameTheWholeNode) {
  for (const char* policy : {"restart", "replace", "drop_replica", "ntp"}) {
    for (const std::string kind : {"stall", "mismatch", "gpu_hang", "crash", "link_drop", "throttle, factor: 2"}) {
      SCOPED_TRACE(policy + (", " + kind));
      const RunResult result = run(policy, "{rank: 5, at: 25s, kind: " + kind + "}", {"telemetry.profile=torch"});
      EXPECT_TRUE(contains(only_recovery(result).ranks, 5));
      EXPECT_GT(result.steps.log.back().end, 98s);
    }
  }
}

TEST(Recovery, RestartLosesTheStepsSinceTheCheckpointAndReplaceNone) {
  const RunResult restarted = run("restart", kGpuHang);
  const Recovery restart = only_recovery(restarted);
  EXPECT_EQ(restart.resumed_at, restart.at + 20s);
  EXPECT_NEAR(restart.steps_lost, 9s / restarted.steps.median.value(), 2);
  EXPECT_EQ(restarted.steps.completed, restarted.steps.log.size() - restart.steps_lost);

  const Recovery replace = only_recovery(run("replace", kGpuHang));
  EXPECT_EQ(replace.resumed_at, replace.at + 2s);
  EXPECT_EQ(replace.steps_lost, 0);
}

TEST(Recovery, ACheckpointThatIsStillBeingWrittenDoesNotCount) {
  const RunResult result = run(
      "restart", "{kind: mismatch, rank: 5, at: 20s}",
      {"workload.checkpoint={every: 15s, takes: 1s, asynchronous: true, size: 10GB, storage_bandwidth: 1GB/s}"});
  EXPECT_NEAR(only_recovery(result).steps_lost, 19s / result.steps.median.value(), 2);
}

TEST(Recovery, EachPolicyKeepsItsShareOfTheBatch) {
  EXPECT_EQ(only_recovery(run("drop_replica", kGpuHang)).batch_share, 0.75);
  EXPECT_EQ(only_recovery(run("ntp", kGpuHang)).batch_share, 15.0 / 16);
  EXPECT_EQ(only_recovery(run("ntp_power_boost", kGpuHang)).batch_share, 1);
  // Three GPUs share the power of four, and speed goes as its square root.
  EXPECT_NEAR(only_recovery(run("ntp_power_boost", kGpuHang, {"recovery.rack_power=100%"})).batch_share,
              (3 + std::sqrt(0.75)) / 4, 1e-9);
}

TEST(Recovery, APolicyFallsBackOnASimplerOne) {
  EXPECT_EQ(only_recovery(run("ntp", "{kind: crash, rank: 5, at: 25s}")).policy, "drop_replica");
  EXPECT_EQ(
      only_recovery(run("replace", kGpuHang, {"workload.parallelism={tp: 16}", "workload.step.1.size=64KiB"}))
          .policy,
      "restart");
}

TEST(Recovery, OneSpareStandsInForAllGpusOfANode) {
  const Recovery recovery = only_recovery(
      run("ntp", "{kind: gpu_hang, node: 1, at: 25s}", {"recovery.spares_first=true", "recovery.spares=1"}));
  EXPECT_EQ(recovery.policy, "replace");
  EXPECT_EQ(recovery.batch_share, 1);
}

TEST(Recovery, ASlowRankHandsOverItsOwnState) {
  EXPECT_EQ(only_recovery(run("replace", "{kind: throttle, rank: 5, at: 25s, factor: 2}",
                              {"workload.parallelism={tp: 16}", "workload.step.1.size=64KiB"}))
                .policy,
            "replace");
}

TEST(Recovery, WithoutASpareAHungJobWaitsAndASlowOneGoesOn) {
  EXPECT_EQ(only_recovery(run("replace", kGpuHang, {"recovery.spares=0"})).resumed_at, std::nullopt);
  const Recovery repaired = only_recovery(run("replace", kGpuHang, {"recovery.spares=0", "recovery.repair=30s"}));
  EXPECT_EQ(repaired.resumed_at, repaired.at + 32s);
  const RunResult slow = run("replace", "{kind: throttle, rank: 5, at: 25s, factor: 2}", {"recovery.spares=0"});
  EXPECT_TRUE(slow.recoveries.value().empty());
  EXPECT_GT(slow.steps.log.back().time, 480ms);
}

TEST(Recovery, ADetectorThatNamesNobodyRestartsOntoTheSameBadGpu) {
  const RunResult result = run("replace", kGpuHang, {"recovery.detector={name: watchdog, hang_after: 15s}"});
  ASSERT_EQ(result.recoveries.value().size(), 2);
  EXPECT_EQ(result.recoveries.value().back().policy, "restart");
  EXPECT_LT(result.steps.log.back().end, 26s);
}

TEST(Recovery, ARecordingReplaysAcrossRecoveries) {
  const ScratchFolder folder;
  const RunResult result = run("ntp", std::string(kGpuHang) + ", {kind: throttle, rank: 12, at: 70s, factor: 2}",
                               {}, {.record_to = folder / "telemetry"});
  ASSERT_EQ(result.detectors.front().diagnoses.size(), 2);
  EXPECT_EQ(result.detectors.front().diagnoses.back().ranks, Ranks{12});
  EXPECT_EQ(diagnose({folder / "telemetry"}, choose_detector("faultline", {})).diagnoses,
            result.detectors.front().diagnoses);
}

}  // namespace
}  // namespace faultline
