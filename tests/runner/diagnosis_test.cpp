// The `faultline` detector on simulated jobs, from the fault to the diagnosis.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "faultline/config/load.hpp"
#include "faultline/runner/run/run.hpp"

namespace faultline {
namespace {

constexpr const char* kGrid = R"(
cluster: {nodes: 4, gpus_per_node: 4, fabric: {kind: fat_tree, nodes_per_leaf: 2}}
workload:
  parallelism: {tp: 4}
  step: [{repeat: 3, step: [{op: compute, time: 40ms}, {op: all_reduce, size: 64MiB, group: tp}]},
         {op: all_reduce, size: 64MiB, group: dp}]
)";
constexpr const char* kPipeline = R"(
cluster: {nodes: 8}
workload: {model: llama3-8b, parallelism: {tp: 8, pp: 2}, global_batch: 32}
)";
constexpr const char* kPair = R"(
cluster: {nodes: 2, gpus_per_node: 1}
workload: {step: [{op: compute, time: 100ms}, {op: all_reduce, size: 64MiB}]}
)";

/// Each diagnosis as "class ranks component", followed by " cleared" if it was.
std::string diagnosed(const char* job, const std::string& faults, std::vector<std::string> overrides = {},
                      sim::Fidelity fidelity = sim::Fidelity::kFlow) {
  overrides.insert(overrides.begin(), {"duration=70s", "faults=[" + faults + "]"});
  // These tests are of the rules, so unless the job names a probe they get all the evidence that a rule can use.
  if (std::string_view(job).find("profile") == std::string_view::npos)
    overrides.emplace_back("telemetry.profile=full");
  const RunResult result = run_scenario(parse_scenario(job, "job.yaml", overrides), {.fidelity = fidelity});
  std::vector<std::string> said;
  for (const Diagnosis& d : result.detectors.front().diagnoses) {
    said.push_back(fmt::format("{} {} {}{}", name_of(d.fault_class), fmt::join(d.ranks, ","), name_of(d.component),
                               d.cleared_at ? " cleared" : ""));
  }
  std::ranges::sort(said);
  return fmt::format("{}", fmt::join(said, "; "));
}

TEST(Diagnosis, EveryMismatchIsBlamedOnItsRankEvenInAPair) {
  for (const char* what : {"op", "size", "dtype", "skip", "extra"}) {
    for (const char* job : {kGrid, kPipeline, kPair}) {
      EXPECT_EQ(
          diagnosed(job, fmt::format("{{kind: mismatch, rank: 1, at: 7s, what: {}}}", what), {"duration=13s"}),
          "H2 1 software")
          << what << job;
    }
  }
}

TEST(Diagnosis, FaultsFromTheVeryStartNeedNoHealthyPast) {
  for (const char* job : {kGrid, kPipeline}) {
    EXPECT_EQ(diagnosed(job, "{kind: stall, rank: 9, at: 0s}"), "H1 9 host");
    EXPECT_EQ(diagnosed(job, "{kind: crash, rank: 9, at: 0s}"), "H3 9 host");
    EXPECT_EQ(diagnosed(job, "{kind: mismatch, rank: 9, at: 0s, what: skip}"), "H2 9 software");
    EXPECT_EQ(diagnosed(job, "{kind: throttle, rank: 9, at: 0s, factor: 1.15}"), "S1 9 gpu");
    EXPECT_EQ(diagnosed(job, "{kind: link_degrade, rank: 9, at: 0s, factor: 3}"), "S2 9 nic");
  }
}

TEST(Diagnosis, ANodeOrASwitchIsOneDiagnosis) {
  EXPECT_EQ(diagnosed(kGrid, "{kind: throttle, node: 1, at: 9s, factor: 1.3}"), "S1 4,5,6,7 gpu");
  EXPECT_EQ(diagnosed(kGrid, "{kind: input_delay, node: 1, at: 9s, delay: 100ms}"), "S1 4,5,6,7 host");
  EXPECT_EQ(diagnosed(kGrid, "{kind: mismatch, node: 1, at: 9s}"), "H2 4,5,6,7 software");
  EXPECT_EQ(diagnosed(kGrid, "{kind: crash, node: 1, at: 9s}"), "H3 4,5,6,7 host");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_degrade, node: 1, at: 9s, factor: 2}"), "S2 4,5,6,7 nic");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_drop, switch: 0, at: 9s}"), "H3 0,1,2,3,4,5,6,7 switch");
  EXPECT_EQ(diagnosed(kPipeline, "{kind: link_degrade, switch: 2, at: 9s, factor: 2}"),
            "S2 2,10,18,26,34,42,50,58 switch");
}

TEST(Diagnosis, SilentLinksArePlacedByTheirEdges) {
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_drop, rank: 6, at: 9s, silent: true}"), "H3 6 nic");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_drop, rank: 6, at: 9s, silent: true, link: nvlink}"), "H3 6 nvlink");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_flap, rank: 6, at: 9s, silent: true, period: 5s, down: 500ms}"),
            "S2 6 nic");
  EXPECT_EQ(diagnosed(kPair, "{kind: link_drop, rank: 1, at: 9s}"), "H3 1 nic");
  EXPECT_EQ(diagnosed(kPair, "{kind: link_drop, rank: 1, at: 9s, silent: true}"), "H3 0,1 nic");
}

TEST(Diagnosis, SeveralFaultsAtOnce) {
  EXPECT_EQ(diagnosed(kGrid, "{kind: gpu_hang, ranks: [4, 6], at: 9s}"), "H3 4,6 gpu");
  EXPECT_EQ(diagnosed(kPipeline, "{kind: stall, rank: 3, at: 9s}, {kind: crash, rank: 50, at: 9s}"),
            "H1 3 host; H3 50 host");
  const std::string throttle = "{kind: throttle, rank: 5, at: 9s, factor: 1.5}, ";
  EXPECT_EQ(diagnosed(kGrid, throttle + "{kind: congestion, rank: 10, at: 9s, load: 60%}"), "S1 5 gpu; S2 10 nic");
  EXPECT_EQ(diagnosed(kGrid, throttle + "{kind: congestion, rank: 5, at: 30s, load: 60%}"), "S3 5 gpu");
}

TEST(Diagnosis, APassingFaultIsCleared) {
  EXPECT_EQ(diagnosed(kGrid, "{kind: throttle, rank: 5, at: 9s, for: 20s, factor: 1.5}"), "S1 5 gpu cleared");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_degrade, rank: 5, at: 9s, for: 20s, factor: 3}"), "S2 5 nic cleared");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_flap, rank: 5, at: 9s, for: 20s, period: 2s, down: 100ms}"),
            "S2 5 nic cleared");
  EXPECT_EQ(diagnosed(kGrid, "{kind: stall, rank: 5, at: 9s, for: 25s}"), "H1 5 host cleared");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_drop, rank: 5, at: 9s, for: 25s}"), "H3 5 nic cleared");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_drop, rank: 5, at: 9s, for: 10s}"), "H3 5 nic cleared");
  EXPECT_EQ(diagnosed(kGrid, "{kind: link_drop, rank: 5, at: 9s, for: 4s}"), "");
}

TEST(Diagnosis, AFaultThatComesBackIsOneUnlessItWasReallyGone) {
  EXPECT_EQ(diagnosed(kGrid, "{kind: input_delay, rank: 5, at: 2s, delay: 20s}", {"duration=60s"}), "H1 5 host");
  EXPECT_EQ(
      diagnosed(kGrid,
                "{kind: link_drop, rank: 5, at: 2s, for: 20s}, {kind: link_drop, rank: 5, at: 40s, for: 20s}"),
      "H3 5 nic cleared; H3 5 nic cleared");
}

TEST(Diagnosis, AnAllToAllsOwnCrowdingIsNoSlowLink) {
  const std::vector<std::string> overrides{
      "duration=30s", "cluster={nodes: 3, gpus_per_node: 4}", "workload.parallelism={}",
      "workload.step=[{op: compute, time: 400ms}, {op: all_to_all, size: 16MiB}, {op: all_gather, size: 16MiB}]"};
  for (const sim::Fidelity fidelity : {sim::Fidelity::kFlow, sim::Fidelity::kStep}) {
    EXPECT_EQ(diagnosed(kGrid, "", overrides, fidelity), "");
    EXPECT_EQ(diagnosed(kGrid, "{kind: stall, rank: 5, at: 10s}", overrides, fidelity), "H1 5 host");
    EXPECT_EQ(diagnosed(kGrid, "{kind: link_degrade, rank: 5, at: 10s, factor: 4}", overrides, fidelity),
              "S2 5 nic");
  }
}

TEST(Diagnosis, AStageWithoutPeersIsComparedWithItsPast) {
  EXPECT_EQ(diagnosed(kPipeline, "{kind: throttle, rank: 2, at: 30s, factor: 1.3}",
                      {"cluster={nodes: 4, gpus_per_node: 1}", "workload.parallelism={pp: 4}",
                       "workload.global_batch=8"}),
            "S1 2 gpu");
}

TEST(Diagnosis, LongComputeLongMessagesAndLostReportsAreNoHang) {
  EXPECT_EQ(diagnosed(kPair, "", {"workload.step.0.time=50s", "workload.noise.jitter=0%"}), "");
  EXPECT_EQ(diagnosed(kPair, "", {"workload.step.1.size=8GiB", "cluster.nic.bandwidth=1Gbps"}), "");
  EXPECT_EQ(diagnosed(kPipeline, "", {"telemetry={loss: 40%, delay: 20s}"}), "");
}

constexpr const char* kSharded = R"(
cluster: {nodes: 4}
workload:
  model: llama3-8b
  parallelism: {tp: 2}
  zero: 3
  global_batch: 32
  noise: {network: 20%, sequence_imbalance: 10%, gc_pause: {every: 2min, takes: 330ms}}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
)";

TEST(Diagnosis, ARealProbeOnANoisyNetworkNamesTheRootAndNotItsGroups) {
  EXPECT_EQ(diagnosed(kSharded, ""), "");
  EXPECT_EQ(diagnosed(kSharded, "{kind: throttle, rank: 9, at: 20s, factor: 2}"), "S1 9 gpu");
  EXPECT_EQ(diagnosed(kSharded, "{kind: link_degrade, rank: 9, at: 20s, factor: 6}"), "S2 9 nic");
  EXPECT_EQ(diagnosed(kSharded, "{kind: throttle, rank: 9, at: 20s, factor: 1.5}",
                      {"workload.model=mixtral-8x7b", "workload.parallelism={tp: 2, ep: 4}", "duration=120s"}),
            "S1 9 gpu");
}

TEST(Diagnosis, AHangIsSuspectedByTheJobsRhythm) {
  const auto stall = [](const std::string& compute, const std::string& loading) {
    const Scenario scenario = parse_scenario(
        kPair, "job.yaml",
        {"duration=120s", "telemetry.profile=torch", "workload.step.0.time=" + compute,
         "faults=[{kind: stall, rank: 1, at: 60s}, {kind: input_delay, ranks: 0-1, at: 0s, delay: " + loading +
             "}]"});
    const RunResult result = run_scenario(scenario);
    const Diagnosis& said = result.detectors.front().diagnoses.at(0);
    EXPECT_EQ(said.fault_class, FaultClass::kH1);
    return result.detectors.front().score.verdicts.at(0).first_alarm.value();
  };
  EXPECT_LE(stall("100ms", "1ms"), 8s);
  EXPECT_LE(stall("8s", "1ms"), 8s) << "a GPU that computes is not idle";
  EXPECT_GT(stall("100ms", "8s"), 15s);
}

// The peers' ops are open for most of each step then, and none of that is traffic beside compute.
TEST(Diagnosis, ARankThatIsLateFromTheStartHasItsCost) {
  const char* const job =
      "{duration: 60s, cluster: {nodes: 2}, workload: {step: [{op: compute, time: 20ms}, {op: all_reduce, size: "
      "1MiB}]}, faults: [{kind: input_delay, rank: 3, at: 0s, delay: 60ms}], detectors: [faultline]}";
  const Diagnosis found = run_scenario(parse_scenario(job, "job.yaml")).detectors.front().diagnoses.at(0);
  EXPECT_EQ(found.ranks, Ranks{3});
  EXPECT_NEAR(found.step_cost.value(), 0.75, 0.05);
}

TEST(Diagnosis, ASlowStartOfSoundLinksDoesNotHideASlowOne) {
  const auto first_with = [](const std::string& start) {
    const std::string job =
        "{duration: 30s, cluster: {nodes: 4, gpus_per_node: 1, nic: {bandwidth: 1Gbps}}, workload: {step: [{op: "
        "compute, time: 80ms}, {op: all_reduce, size: 2MiB}]}, telemetry: {profile: full, period: 500ms}, "
        "detectors: [faultline], faults: [{kind: link_degrade, rank: 2, at: 0s, factor: 20}" +
        start + "]}";
    return run_scenario(parse_scenario(job, "job.yaml")).detectors.front().diagnoses.at(0);
  };
  const Diagnosis found = first_with(", {kind: link_degrade, rank: 0, at: 0s, for: 1500ms, factor: 10}");
  EXPECT_EQ(found.ranks, Ranks{2});
  EXPECT_LE(found.at, first_with("").at + 1s);
}

TEST(Diagnosis, LoneWorkInTwoStepsThatLieFarApartDrainsNothing) {
  // The last step before the delays has the lone work, and each later one looks hung for a moment.
  const DetectorResult result = run_scenario(parse_scenario(R"(
      seed: 215508824
      duration: 350s
      cluster: {nodes: 3, gpu: a100}
      workload:
        parallelism: {tp: 2}
        step:
          - {repeat: 12, step: [{op: compute, time: 0.554347s}, {op: all_reduce, size: 1MiB, group: tp}]}
          - {op: all_to_all, size: 3MiB, group: dp}
        noise: {lone_work: {every: 10, factor: 3}}
      detectors: [faultline]
      faults:
        - {kind: input_delay, delay: 7.432741s, at: 156s,
           ranks: [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 21]})",
                                                            "job.yaml"))
                                    .detectors.front();
  ASSERT_FALSE(result.diagnoses.empty());
  for (const Diagnosis& diagnosis : result.diagnoses) EXPECT_NE(diagnosis.action, Action::kDrain);
}

TEST(Diagnosis, ASlownessSaysWhatItCostsAndAHeavyStageIsOnlyListed) {
  const auto first_of = [](const char* job, const std::vector<std::string>& overrides) {
    return run_scenario(parse_scenario(job, "job.yaml", overrides)).detectors.front();
  };
  const DetectorResult slow =
      first_of(kPair, {"duration=60s", "faults=[{kind: throttle, rank: 1, at: 20s, factor: 2}]"});
  EXPECT_NEAR(slow.diagnoses.at(0).step_cost.value(), 0.5, 0.03);
  EXPECT_TRUE(std::ranges::any_of(slow.insights.suspects,
                                  [](const Suspect& each) { return each.is_kept && each.ranks == Ranks{1}; }));

  const DetectorResult healthy =
      first_of(kPipeline, {"duration=60s", "workload.parallelism={tp: 2, pp: 8}", "workload.framework=megatron"});
  EXPECT_TRUE(healthy.diagnoses.empty());
  EXPECT_EQ(healthy.insights.imbalances.at(0).cause, "stage");
  EXPECT_TRUE(contains(healthy.insights.imbalances.at(0).ranks, 63));
}

TEST(Diagnosis, UnevenWorkIsListedButAStragglersOnsetIsNone) {
  const auto imbalances = [](const std::string& change) {
    constexpr const char* kJob =
        "{duration: 25s, cluster: {nodes: 4, gpus_per_node: 1}, workload: {step: [{op: compute, time: 80ms}, "
        "{op: all_reduce, size: 2MiB}]}}";
    return run_scenario(parse_scenario(kJob, "job.yaml", {change})).detectors.front().insights.imbalances;
  };
  EXPECT_EQ(imbalances("workload.noise.sequence_imbalance=30%").at(0).cause, "uneven_work");
  EXPECT_TRUE(imbalances("faults=[{kind: throttle, rank: 2, at: 5s, factor: 1.5}]").empty());
}

TEST(Diagnosis, OnlyAHostThatIsWhollySilentIsDrained) {
  for (const auto& [target, action] : {std::pair("rank: 5", Action::kInvestigate), {"node: 1", Action::kDrain}}) {
    const RunResult result = run_scenario(parse_scenario(
        kGrid, "job.yaml",
        {"duration=40s", "telemetry.loss=10%", fmt::format("faults=[{{kind: crash, {}, at: 9s}}]", target)}));
    ASSERT_EQ(result.detectors.front().diagnoses.size(), 1U);
    EXPECT_EQ(result.detectors.front().diagnoses.front().action, action) << target;
  }
}

TEST(Diagnosis, TheDefaultProbeIsOneThatARealJobHas) {
  EXPECT_EQ(parse_scenario(kPair, "job.yaml").telemetry.profile, ProbeProfile::kTorch);
}

TEST(Diagnosis, HangAfterSetsTheWait) {
  const auto with = [](const std::string& wait) {
    return diagnosed(kGrid, "{kind: stall, rank: 5, at: 9s, for: 10s}",
                     {"detectors=[{name: faultline, hang_after: " + wait + "}]"});
  };
  EXPECT_EQ(with("5s"), "H1 5 host cleared");
  EXPECT_EQ(with("12s"), "");
}

}  // namespace
}  // namespace faultline
