// What a simulated job shows under the profiles of real probes.
#include <gmock/gmock.h>

#include "faultline/core/job/probe_profiles.hpp"
#include "runner/said.hpp"
#include "sim/simulated.hpp"

namespace faultline {
namespace {

TEST(PluginProfile, ShowsNeitherMarksNorComputeNorNvlinkTraffic) {
  const Simulated simulated(job_with("duration: 200s, telemetry: {profile: nccl_plugin}"), sim::Fidelity::kFlow);
  const Report& report = simulated.reports[5];
  EXPECT_GT(report.calls, 100U);
  EXPECT_EQ(report.steps, 0U);
  EXPECT_EQ(report.phase, Phase::kTraining);
  EXPECT_FALSE(report.gpu_time || report.times_waits);
  EXPECT_TRUE(report.idle_time && report.port(Transport::kNic));
  EXPECT_TRUE(report.communicators.at(0).lanes.empty());
  EXPECT_FALSE(report.communicators.at(1).lanes.empty());
}

TEST(PluginProfile, StillGivesTheOriginOrItsNode) {
  EXPECT_EQ(said("faultline", "", "nccl_plugin"), "");
  EXPECT_EQ(said("faultline", "stall", "nccl_plugin"), "H1 on rank 5 by 50");
  EXPECT_EQ(said("faultline", "throttle, factor: 1.2", "nccl_plugin"), "S1 on rank 5 by 30");
  EXPECT_EQ(said("faultline", "link_degrade, factor: 2", "nccl_plugin"), "S2 on rank 5 by 30");
  EXPECT_EQ(said("faultline", "gpu_hang", "nccl_plugin"), "H3 on ranks 4-7 by 30");
}

std::vector<Diagnosis> diagnoses_under_torch(const std::string& yaml) {
  const std::string whole = "{detectors: [faultline], telemetry: {profile: torch}, " + yaml + "}";
  return run_scenario(parse_scenario(whole, "test.yaml")).detectors.at(0).diagnoses;
}

TEST(TorchProfile, TwoReplicasWithUnevenSequencesRaiseNoAlarm) {
  for (int seed = 1; seed <= 20; ++seed) {
    const std::string job = fmt::format(
        "seed: {}, duration: 150s, cluster: {{nodes: 1}}, workload: {{parallelism: {{tp: 4}}, noise: "
        "{{sequence_imbalance: 30%, gpu_spread: 0.5%}}, step: [{{op: compute, time: 300ms}}, {{op: all_reduce, "
        "size: 4MiB, group: tp}}, {{op: all_reduce, size: 512MiB, group: dp}}]}}",
        seed);
    EXPECT_THAT(diagnoses_under_torch(job), testing::IsEmpty()) << "seed " << seed;
  }
}

TEST(TorchProfile, AnAllToAllOfTheWrongSizeDrainsNoNode) {
  const std::vector<Diagnosis> diagnoses = diagnoses_under_torch(
      "duration: 60s, cluster: {nodes: 2}, faults: [{kind: mismatch, what: size, rank: 5, at: 20s}], workload: "
      "{parallelism: {tp: 8}, step: [{op: compute, time: 300ms}, {op: all_to_all, size: 64MiB, group: tp}]}");
  ASSERT_EQ(diagnoses.size(), 1U);
  EXPECT_THAT(diagnoses[0].ranks, testing::Contains(5));
  EXPECT_EQ(diagnoses[0].action, Action::kInvestigate);
  EXPECT_THAT(diagnoses[0].evidence, testing::HasSubstr("split sizes"));
}

std::string mixtral(const std::string& profile) {
  return fmt::format(
      "{{duration: 12s, cluster: {{nodes: 4}}, telemetry: {{profile: {}}}, workload: {{model: mixtral-8x7b, "
      "parallelism: {{tp: 2, ep: 8}}, global_batch: 16, checkpoint: {{every: 5s, takes: 1min}}}}}}",
      profile);
}

Manifest manifest_of(const std::string& yaml) {
  const Scenario scenario = parse_scenario(yaml, "test.yaml");
  return manifest_for_detectors(
      DescribedJob(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed).job(),
      scenario.telemetry);
}

TEST(PluginProfile, KnowsNeitherLabelsNorWholeAllToAlls) {
  const Manifest manifest = manifest_of(mixtral("nccl_plugin"));
  EXPECT_EQ(manifest.communicators.at(1).label, "nccl1");
  EXPECT_FALSE(manifest.communicators.at(1).shares_input);
  EXPECT_EQ(manifest.ranks[0].role, manifest.ranks[2].role) << "all-to-alls are no pipeline's sends";
  const CommunicatorReport full = Simulated(mixtral("full"), sim::Fidelity::kFlow).reports[5].communicators.at(2);
  const CommunicatorReport seen =
      Simulated(mixtral("nccl_plugin"), sim::Fidelity::kFlow).reports[5].communicators.at(2);
  ASSERT_EQ(full.current.signature.op, Op::kAllToAll);
  EXPECT_EQ(seen.collectives, 0U);
  EXPECT_EQ(seen.completed, 14 * full.completed);
}

TEST(TorchProfile, AddsNamesStepsAndCheckpointsToThePlugins) {
  EXPECT_EQ(manifest_of(mixtral("torch")).communicators.at(1).label, "mesh_tp");
  EXPECT_TRUE(manifest_of(mixtral("torch")).communicators.at(1).shares_input);
  const Report report = Simulated(mixtral("torch"), sim::Fidelity::kFlow).reports[5];
  EXPECT_EQ(report.steps, Simulated(mixtral("full"), sim::Fidelity::kFlow).reports[5].steps);
  EXPECT_EQ(report.phase, Phase::kCheckpoint);
  EXPECT_FALSE(report.gpu_time);
}

}  // namespace
}  // namespace faultline
