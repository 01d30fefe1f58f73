#include "faultline/runner/study/study.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "faultline/config/load.hpp"
#include "faultline/core/files.hpp"
#include "faultline/runner/study/rehearsal.hpp"
#include "faultline/runner/study/trial.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

constexpr const char* kStudiedJob = R"(
cluster: {nodes: 16}
workload:
  parallelism: {tp: 8}
  step: [{op: compute, time: 2s}, {op: all_reduce, size: 64MiB, group: tp}, {op: all_reduce, size: 64MiB, group: dp}]
  checkpoint: {every: 1000s, takes: 100s}
study:
  horizon: 10000s
  rehearsal_ranks: 64
  failures: {mix: {crash: 100%}}
  recovery: {detection_time: 0s, restart_time: 300s, reconfigure_time: 10s, manual_time: 2000s}
)";

std::vector<Json> rows_of(const std::vector<std::string>& overrides) {
  const ScratchFolder folder;
  replace_file(folder / "job.yaml", kStudiedJob);
  const StudyResult result = run_study(load_points(folder / "job.yaml", overrides), {.jobs = 2});
  if (result.error) std::rethrow_exception(result.error);
  for (const Json& row : result.rows) {
    double sum = row.at("goodput").at("mean");
    for (const Json& share : row.at("lost")) sum += share.get<double>();
    EXPECT_NEAR(sum, 1, 1e-9) << row;
  }
  return result.rows;
}

double goodput(const Json& row) { return row.at("goodput").at("mean"); }

// J. T. Daly, "A higher order estimate of the optimum checkpoint interval for restart dumps", 2006.
TEST(Study, RestartAgreesWithDalysClosedForm) {
  const std::vector<Json> rows =
      rows_of({"study.horizon=54d", "study.trials=100", "study.sweep={cluster.nodes: [128, 1024, 2048, 16384]}"});
  ASSERT_EQ(rows.size(), 4);
  for (const Json& row : rows) {
    const double between = 86400 * 1000 / 3.8 / (row.at("gpus").get<double>() / 8);
    EXPECT_NEAR(goodput(row), 1000 / (between * std::exp(300 / between) * std::expm1(1100 / between)), 0.003);
    EXPECT_NEAR(row.at("interruptions").get<double>() * between / (54 * 86400), 1, 0.05);
  }
}

TEST(Study, EveryPointMeetsTheSameFailuresAndItsTimeAddsUp) {
  const std::vector<Json> rows =
      rows_of({"study.horizon=20d", "study.trials=20", "study.recovery.detection_time=", "study.rehearsals=1",
               "cluster.power_headroom=30%", "telemetry.profile=full", "study.recovery.spares=2",
               "study.failures={per_1000_node_days: 100, repair: 10h, racks: {per_1000_days: 10}}",
               "study.failures.mix={gpu_hang: 70%, stall: 10%, throttle: 20%}",
               "study.sweep={study.recovery.policy: [restart, replace, drop_replica, ntp, ntp_power_boost]}"});
  for (const Json& row : rows) EXPECT_EQ(row.at("interruptions"), rows[0].at("interruptions"));
  EXPECT_LT(goodput(rows[0]), goodput(rows[1]));
  EXPECT_LT(goodput(rows[2]), goodput(rows[3]));
  EXPECT_LT(goodput(rows[3]), goodput(rows[4]));
  const Json& rehearsed = rows[3].at("rehearsed");
  EXPECT_GT(rehearsed.at("resharding_overhead"), 0);
  EXPECT_NEAR(rehearsed.at("kinds").at("throttle").at("slowdown").get<double>(), 1.5, 0.05);
  EXPECT_NEAR(rehearsed.at("kinds").at("stall").at("detection_s").get<double>(), 16, 4);
}

TEST(Study, ReplaysATrace) {
  const ScratchFolder folder;
  replace_file(folder / "trace.json", R"([
      {"node_id": "a", "event_time": 1, "event_type": "fault_start", "fault_type": {"Class": "Fan"}},
      {"node_id": "a", "event_time": 3.5, "event_type": "fault_end"},
      {"node_id": "b", "event_time": 9, "event_type": "fault_start", "fault_type": {"Class": "GPU"}},
      {"node_id": "b", "event_time": 9.5, "event_type": "fault_end"}])");
  const Json row = rows_of({"study.horizon=950d", "study.recovery.spares=0",
                            "study.failures={trace: " + folder / "trace.json" + "}"})
                       .at(0);
  // A hundred times its 9.5 days, less what was under repair at the start.
  EXPECT_EQ(row.at("interruptions"), 200);
  EXPECT_NEAR(row.at("lost").at("waiting").get<double>(), 3 / 9.5, 0.001);
}

TEST(Study, MeetsALogsFailuresAtItsRateThoughTheyAreAtItsEnds) {
  const ScratchFolder folder;
  std::string log = "node,day\n";
  for (int node = 0; node < 36; ++node)
    log += fmt::format("n{},{}\n", node, (node < 18 ? 0 : 58.3) + node % 18 * 0.1);
  replace_file(folder / "log.csv", log);
  for (const Json& row :
       rows_of({"cluster.nodes=128", "study.trials=400", "study.sweep={study.horizon: [30d, 120d]}",
                "study.failures={trace_nodes: 128, trace: " + folder / "log.csv" + "}"}))
    EXPECT_NEAR(row.at("interruptions").get<double>() / row.at("horizon_s").get<double>() * 86400, 0.6, 0.05);
}

TEST(Study, AQuarterOfFailuresFollowTheirNodesLastWithinAWeek) {
  const Scenario job = parse_scenario(kStudiedJob, "job.yaml", {"cluster.nodes=4096"});
  const std::vector<Failure> failures = draw_failures(job.study.value().failures, job.cluster, 10000 * 24h, 1, 0);
  std::map<int, Duration> last;
  double repeats = 0;
  for (const Failure& failure : failures) {
    const int node = failure.rank / 8;
    if (last.contains(node) && failure.at - last[node] < 7 * 24h) ++repeats;
    last[node] = failure.at;
  }
  const auto count = static_cast<double>(failures.size());
  EXPECT_NEAR(count / 40960, 3.8, 0.05);
  EXPECT_NEAR(repeats / count, 0.25, 0.01);
}

TEST(Study, APolicyMayCostEveryHealthyStep) {
  const std::vector<Json> rows = rows_of({"study.horizon=10d", "study.recovery.policy=drop_replica",
                                          "study.sweep={study.recovery.step_overhead: [0%, 25%]}"});
  EXPECT_NEAR(goodput(rows.at(1)) / goodput(rows.at(0)), 0.8, 0.002);
  EXPECT_NE(rows[0].at("assumptions").dump().find("costs nothing in a healthy step"), std::string::npos);
}

constexpr const char* kStudiedModel =
    "workload={model: llama3-8b, parallelism: {tp: 2}, global_batch: 64, "
    "checkpoint: {every: 30min, takes: 30s}, noise: {gpu_spread: 2%}}";

TEST(Study, SaysHowManyDaysTheTokensTakeAndHowSure) {
  const Json row = rows_of({kStudiedModel, "study.horizon=", "study.tokens=3T"}).at(0);
  EXPECT_NEAR(row.at("tokens").get<double>() / 3e12, 1, 1e-6);
  const double healthy = 3e12 / (64 * 8192) * row.at("rehearsed").at("step_s").get<double>() / 86400;
  const Json& days = row.at("days");
  EXPECT_NEAR(days.at("mean").get<double>() * goodput(row) / healthy, 1, 0.001);
  EXPECT_LT(days.at("p10"), days.at("with_known_step").at("p10"));
  EXPECT_LT(days.at("with_known_step").at("p10"), days.at("with_known_step").at("p90"));
  EXPECT_LT(days.at("with_known_step").at("p90"), days.at("p90"));
}

TEST(Study, GpusThatDifferALittleDrainNoNodesAndThePeoplesTimeIsListed) {
  for (const char* seed : {"seed=1", "seed=8"}) {
    const Json row =
        rows_of({kStudiedModel, seed, "cluster.nodes=8", "study={horizon: 30d, trials: 10, rehearsals: 1}"}).at(0);
    EXPECT_NEAR(goodput(row), 0.98, 0.005);
    EXPECT_NE(row.at("assumptions").dump().find("people find it after 1h"), std::string::npos);
  }
}

TEST(Study, ShrinkingKeepsEachReplicasWorkAndThePoolsShares) {
  const Scenario small = shrunk(parse_scenario(R"(
      cluster: {pools: [{nodes: 64, gpu: h100}, {nodes: 32, gpu: mi300x}]}
      workload: {model: llama3-8b, parallelism: {tp: 8}, global_batch: 384})",
                                               "job.yaml"),
                                64, 2);
  EXPECT_EQ(small.cluster.pools.at(0).nodes, 4);
  EXPECT_EQ(small.cluster.pools.at(1).nodes, 2);
  EXPECT_EQ(small.workload.training.value().global_batch, 24);
}

class OneLife : public testing::Test {
 protected:
  static Failure failure(const char* kind, Duration at, int node = 3, int nodes = 1) {
    return {at, &find_by_name(fault_kinds(), kind, "kind"), node * 8, nodes, 4000s, 0.5};
  }

  /// The seconds lost to each cause but checkpoints.
  std::string lost(const std::vector<Failure>& failures, const std::vector<std::string>& overrides = {}) {
    Rehearsed rehearsed{.step = 2s, .resharding_step = 2s};
    for (const FaultKind& kind : fault_kinds())
      rehearsed.kinds.push_back({&kind, {2}, {detection.value_or(right_detection(kind, 50s))}});
    const Trial trial = run_trial(parse_scenario(kStudiedJob, "job.yaml", overrides), rehearsed, failures);
    std::string text;
    for (std::size_t i = 1; i < trial.lost.size(); ++i) {
      if (trial.lost[i] > 0)
        text += fmt::format("{}{} {:.0f}", text.empty() ? "" : ", ", names_of(Loss{})[i], trial.lost[i]);
    }
    return text;
  }

  std::optional<Detection> detection;
};

TEST_F(OneLife, RestartGoesBackToTheLastCheckpointInStorage) {
  EXPECT_EQ(lost({failure("crash", 1500s)}), "rollback 400, detection 50, restart 300");
  EXPECT_EQ(lost({failure("crash", 1050s)}), "rollback 1000, detection 50, restart 300");
  const std::string slow_storage =
      "workload.checkpoint={every: 1000s, takes: 100s, asynchronous: true, size: 500GB, storage_bandwidth: 1GB/s}";
  EXPECT_EQ(lost({failure("crash", 7000s)}, {slow_storage}), "rollback 1400, detection 50, restart 300");
  EXPECT_EQ(lost({failure("crash", 7200s)}, {slow_storage}), "rollback 600, detection 50, restart 300");
}

TEST_F(OneLife, AFailureDuringARestartMakesItBeginAgain) {
  EXPECT_EQ(lost({failure("crash", 1500s), failure("crash", 1650s, 4)}),
            "rollback 400, detection 100, restart 400");
}

TEST_F(OneLife, ARackNeedsASpareForEachOfItsNodes) {
  const std::vector<Failure> rack{failure("crash", 1500s, 4, 4)};
  EXPECT_EQ(lost(rack, {"study.recovery.policy=replace", "study.recovery.spares=4"}),
            "rollback 1, detection 50, reconfiguration 10");
  EXPECT_EQ(lost(rack, {"study.recovery.policy=replace", "study.recovery.spares=3"}),
            "rollback 1, detection 50, reconfiguration 10, waiting 4000");
}

TEST_F(OneLife, ReplaceNeedsALivingPeer) {
  const std::vector<std::string> two_replicas{"study.recovery.policy=replace", "cluster.nodes=2"};
  EXPECT_EQ(lost({failure("crash", 1500s, 0), failure("crash", 1555s, 1)}, two_replicas),
            "rollback 400, detection 100, restart 300, reconfiguration 5");
  EXPECT_EQ(lost({failure("crash", 1500s, 0), failure("crash", 1565s, 1)}, two_replicas),
            "rollback 2, detection 100, reconfiguration 20");
}

TEST_F(OneLife, ADegradedJobIsWholeAgainAfterTheRepair) {
  EXPECT_EQ(lost({failure("gpu_hang", 1500s)}, {"study.recovery.policy=drop_replica", "workload.checkpoint=none"}),
            "rollback 1, detection 50, reconfiguration 20, degraded 249");
  EXPECT_EQ(lost({failure("gpu_hang", 1500s)}, {"study.recovery.policy=ntp", "workload.checkpoint=none"}),
            "rollback 1, detection 50, reconfiguration 20, degraded 31");
}

TEST_F(OneLife, AWrongOrMissedDiagnosisCostsWhatPeopleNeed) {
  detection = Detection{true, 50s, Blame::kGpu, false, false, 1};
  EXPECT_EQ(lost({failure("gpu_hang", 1500s)}), "rollback 400, detection 2050, restart 300");
  // The one spare went to the healthy node.
  EXPECT_EQ(lost({failure("gpu_hang", 1500s)}, {"study.recovery.spares=1"}),
            "rollback 400, detection 2050, restart 300, waiting 2000");
  detection = Detection{};
  EXPECT_EQ(lost({failure("stall", 1500s)}), "rollback 400, detection 2000, restart 300");
  EXPECT_EQ(lost({failure("throttle", 1500s)}, {"workload.checkpoint=none"}), "slowdown 2000");
}

}  // namespace
}  // namespace faultline
