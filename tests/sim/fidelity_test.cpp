#include <fmt/core.h>
#include <gtest/gtest.h>

#include "faultline/runner/run/run.hpp"
#include "faultline/sim/collective.hpp"
#include "sim/simulated.hpp"

namespace faultline {
namespace {

using sim::Fidelity;

void expect_same_step_time(const std::string& yaml) {
  EXPECT_NEAR(Simulated(yaml, Fidelity::kFlow).step_seconds() / Simulated(yaml, Fidelity::kStep).step_seconds(), 1,
              0.03)
      << yaml;
}

class FaultExample : public testing::TestWithParam<FaultKind> {};

TEST_P(FaultExample, GetsTheSameDiagnosisAndStepTimeInBothFidelities) {
  std::string file(GetParam().name);
  std::ranges::replace(file, '_', '-');
  const Scenario scenario = load_scenario(SOURCE_DIR "/scenarios/faults/" + file + ".yaml");
  ASSERT_EQ(scenario.faults.at(0).kind->name, GetParam().name);
  const RunResult flow = run_scenario(scenario, {.fidelity = Fidelity::kFlow});
  const RunResult step = run_scenario(scenario, {.fidelity = Fidelity::kStep});
  ASSERT_EQ(scenario.expect.value().size(), 1U);
  EXPECT_EQ(flow.failures, std::vector<std::string>{});
  EXPECT_EQ(step.failures, std::vector<std::string>{});
  if (GetParam().is_of_start) {
    EXPECT_EQ(flow.steps.completed + step.steps.completed, 0U);
  } else {
    EXPECT_NEAR(ratio(flow.steps.median.value(), step.steps.median.value()), 1, 0.03);
  }
}

TEST_P(FaultExample, GetsTheSameVerdictAndStepTimeUnderNoise) {
  std::string file(GetParam().name);
  std::ranges::replace(file, '_', '-');
  const Scenario scenario = load_scenario(SOURCE_DIR "/scenarios/faults/" + file + ".yaml",
                                          {"workload.noise={jitter: 2%, gpu_spread: 1%, network: 20%}"});
  const RunResult flow = run_scenario(scenario, {.fidelity = Fidelity::kFlow});
  const RunResult step = run_scenario(scenario, {.fidelity = Fidelity::kStep});
  EXPECT_EQ(flow.failures.empty(), step.failures.empty());
  EXPECT_NEAR(ratio(flow.steps.median.value_or(1s), step.steps.median.value_or(1s)), 1, 0.03);
}

INSTANTIATE_TEST_SUITE_P(Fidelity, FaultExample, testing::ValuesIn(fault_kinds().begin(), fault_kinds().end()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST(Fidelity, AgreesOnEveryOpWithLittleComputeToHideBehind) {
  for (const char* cluster : {"nodes: 6, gpus_per_node: 1", "nodes: 3, gpus_per_node: 4",
                              "nodes: 4, gpus_per_node: 4, nic: {per_node: 1}"}) {
    for (const char* op : {"all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all", "send_recv"}) {
      for (const char* faults : {"", "{kind: link_degrade, rank: 4, at: 0s, factor: 3}"}) {
        expect_same_step_time(
            fmt::format("{{duration: 300ms, cluster: {{{}}}, faults: [{}], workload: {{step: [{{op: compute, "
                        "time: 5ms}}, {{op: {}, size: 256MiB}}]}}}}",
                        cluster, faults, op));
      }
    }
  }
}

TEST(Fidelity, AgreesOnTrees) {
  for (const char* cluster : {"nodes: 13, gpus_per_node: 1", "nodes: 4, gpus_per_node: 4"}) {
    for (const char* size : {"64KiB", "64MiB"}) {
      expect_same_step_time(
          fmt::format("{{duration: 40ms, cluster: {{{}}}, communicator: {{algorithm: tree}}, workload: {{step: "
                      "[{{op: compute, time: 1ms}}, {{op: all_reduce, size: {}}}]}}}}",
                      cluster, size));
    }
  }
}

TEST(Fidelity, AgreesOnNvlsAndAcrossVendors) {
  const char* const slow_port = "{kind: link_degrade, link: nvlink, rank: 4, at: 0s, factor: 3}";
  const char* const mixed = "gpus_per_node: 4, pools: [{nodes: 2}, {nodes: 1, gpu: mi300x}]";
  for (const auto& [cluster, faults] :
       {std::pair("nodes: 1", ""), std::pair("nodes: 1", slow_port), std::pair(mixed, ""),
        std::pair(mixed, slow_port), std::pair("nodes: 4, gpus_per_node: 4", "")}) {
    for (const char* op : {"all_reduce", "reduce_scatter"}) {
      expect_same_step_time(
          fmt::format("{{duration: 30ms, cluster: {{{}}}, communicator: {{algorithm: nvls}}, faults: [{}], "
                      "workload: {{step: [{{op: compute, time: 1ms}}, {{op: {}, size: 256MiB}}]}}}}",
                      cluster, faults, op));
    }
  }
}

TEST(CostModel, TheClosedFormTheCollectiveCommandAndARunAgree) {
  for (const char* cluster : {"nodes: 1", "nodes: 2", "nodes: 5, gpus_per_node: 4, gpu: a100, nic: {per_node: 2}",
                              "nodes: 12, gpus_per_node: 4, gpu: gb200, nvlink_domain: 24"}) {
    for (const Op op : {Op::kAllReduce, Op::kAllGather, Op::kBroadcast, Op::kAllToAll, Op::kSendRecv}) {
      for (const Bytes size : {Bytes{4096}, Bytes{4 << 20}, Bytes{1 << 30}}) {
        const Platform platform = parse_platform(fmt::format("cluster: {{{}}}", cluster), "test.yaml");
        const double seconds =
            to_seconds(sim::time_collective(platform.cluster, {}, sim::signature_of(op, size)).time);
        // The long compute keeps a pipeline's ops from overlapping each other.
        const std::string yaml = fmt::format(
            "{{duration: 1500ms, cluster: {{{}}}, workload: {{noise: {{jitter: 0%}}, step: "
            "[{{op: compute, time: 1s}}, {{op: {}, size: {}}}]}}}}",
            cluster, name_of(op), to_string(size));
        EXPECT_NEAR(sim::CollectiveEstimator(platform.cluster, {}, op).seconds(size) / seconds, 1, 0.03) << yaml;
        EXPECT_NEAR((Simulated(yaml, Fidelity::kFlow).step_seconds() - 1) / seconds, 1, 0.01) << yaml;
      }
    }
  }
}

TEST(CostModel, AcrossRacksALargerMessageIsNeverFaster) {
  for (const int racks : {2, 3, 8}) {
    const Platform platform = parse_platform(
        fmt::format("cluster: {{nodes: {}, gpus_per_node: 4, gpu: gb200, nvlink_domain: 72}}", 18 * racks),
        "test.yaml");
    for (const Op op : {Op::kAllReduce, Op::kAllGather}) {
      const sim::CollectiveEstimator estimator(platform.cluster, {}, op);
      for (std::uint64_t size = 1 << 20; size < std::uint64_t{1} << 35; size *= 2)
        EXPECT_LE(estimator.seconds({size}), estimator.seconds({2 * size})) << racks << " racks, " << size;
    }
  }
}

TEST(Fidelity, AgreesOnPipelinesThatShareANic) {
  for (const char* op : {"broadcast", "all_reduce"}) {
    expect_same_step_time(
        fmt::format("{{duration: 200ms, cluster: {{nodes: 4, gpus_per_node: 4, nic: {{per_node: 1}}}}, "
                    "communicator: {{algorithm: tree}}, "
                    "workload: {{parallelism: {{tp: 4}}, step: [{{op: compute, time: 10ms}}, {{op: {}, size: "
                    "256MiB, group: dp}}]}}}}",
                    op));
  }
}

TEST(Fidelity, AgreesOnTransformersOf64Ranks) {
  for (const char* layout : {"parallelism: {tp: 8, pp: 2}", "parallelism: {tp: 4, cp: 2, ep: 2}, zero: 3",
                             "parallelism: {tp: 2, pp: 4}, zero: 0"}) {
    expect_same_step_time(fmt::format(
        "{{duration: 3s, cluster: {{nodes: 8, nic: {{bandwidth: 100Gbps}}, fabric: {{kind: fat_tree, "
        "nodes_per_leaf: 2, oversubscription: 2}}}}, "
        "workload: {{model: {{layers: 4, hidden: 8192, experts: 2, vocabulary: 32000}}, global_batch: 32, {}}}}}",
        layout));
  }
}

TEST(Fidelity, AgreesWhereGroupsComeToASharedNicAtDifferentTimes) {
  for (const char* late : {"1us", "3ms", "30ms"}) {
    expect_same_step_time(
        fmt::format("{{duration: 500ms, cluster: {{nodes: 2, gpus_per_node: 2, nic: {{per_node: 1}}}}, faults: "
                    "[{{kind: input_delay, rank: 0, at: 0s, delay: {}}}], "
                    "workload: {{parallelism: {{tp: 2}}, step: [{{op: compute, time: 5ms}}, {{op: all_gather, "
                    "size: 1GiB, group: dp}}, {{op: barrier}}]}}}}",
                    late));
  }
}

TEST(Fidelity, UnevenExpertsMakeUnevenAllToAllsInBoth) {
  const auto job = [](const char* imbalance) {
    return fmt::format(
        "{{duration: 1s, cluster: {{nodes: 8, gpus_per_node: 1}}, workload: {{model: {{layers: 2, hidden: 4096, "
        "experts: 8, expert_ffn: 64, vocabulary: 1024}}, "
        "parallelism: {{ep: 8}}, global_batch: 8, noise: {{expert_imbalance: {}}}}}}}",
        imbalance);
  };
  const Simulated even(job("0%"), Fidelity::kFlow);
  const Simulated uneven(job("30%"), Fidelity::kFlow);
  EXPECT_GT(uneven.step_seconds() / even.step_seconds(), 1.1) << "these experts compute next to nothing";
  const auto difference = [](const Simulated& run) {
    return std::abs(static_cast<double>(run.total(2).bytes_sent) / static_cast<double>(run.total(3).bytes_sent) -
                    1);
  };
  EXPECT_LT(difference(even), 1e-6);
  EXPECT_GT(difference(uneven), 1e-3);
  expect_same_step_time(job("30%"));
}

TEST(CostModel, ALargeAllToAllIsCountedAsARunLaysItOut) {
  for (const char* cluster : {"nodes: 24, fabric: {routing: ecmp, nodes_per_leaf: 4}",
                              "nodes: 20, fabric: {kind: fat_tree, oversubscription: 3, nodes_per_leaf: 4}",
                              "pools: [{nodes: 12}, {nodes: 6, gpu: mi300x}], cross_vendor: host_staged"}) {
    const Platform platform = parse_platform(fmt::format("cluster: {{{}}}", cluster), "test.yaml");
    const Simulated run(
        fmt::format("{{duration: 1s, cluster: {{{}}}, workload: {{step: [{{op: all_to_all, size: 1GiB}}]}}}}",
                    cluster),
        Fidelity::kFlow);
    EXPECT_NEAR(
        to_seconds(sim::time_collective(platform.cluster, {}, sim::signature_of(Op::kAllToAll, {1 << 30})).time) /
            run.step_seconds(),
        1, 0.05)
        << cluster;
  }
}

TEST(Fidelity, AMismatchThatIsYetToComeChangesNoStep) {
  const auto step = [](const char* faults) {
    return Simulated(fmt::format("{{duration: 5s, cluster: {{nodes: 4, gpus_per_node: 2, nic: {{per_node: 1}}}}, "
                                 "faults: [{}], workload: {{model: {{layers: 2, "
                                 "hidden: 8192, experts: 4}}, parallelism: {{tp: 2, ep: 2}}, zero: 0}}}}",
                                 faults),
                     Fidelity::kFlow)
        .step_seconds();
  };
  EXPECT_NEAR(step("{kind: mismatch, rank: 2, at: 4.9s}") / step(""), 1, 0.01);
}

TEST(Fidelity, AgreesOnSendsBesideGradientsOnASlowLink) {
  expect_same_step_time(
      "{duration: 6s, cluster: {nodes: 4, gpus_per_node: 2}, faults: [{kind: packet_loss, rate: 5%, at: 0s, rank: "
      "4}], workload: {model: {layers: 4, "
      "hidden: 8192}, parallelism: {pp: 2}, micro_batch: 2, virtual_stages: 2}}");
}

TEST(Fidelity, AKernelMayHangOnARankThatNeverCalls) {
  const std::string yaml =
      "{duration: 5s, cluster: {nodes: 1}, faults: [{kind: kernel_hang, rank: 0, at: 1s}], workload: {step: [{op: "
      "compute, time: 10ms}, "
      "{op: send, size: 1KiB, ranks: 6, to: 2}, {op: recv, size: 1KiB, ranks: 2, from: 6}]}}";
  EXPECT_EQ(Simulated(yaml, Fidelity::kFlow).steps.completed, Simulated(yaml, Fidelity::kStep).steps.completed);
}

TEST(Fidelity, LeavesTheSameCountersInAHungJob) {
  for (const char* op :
       {"all_reduce, size: 8MiB", "all_reduce, size: 1KiB", "broadcast, size: 8MiB", "all_to_all, size: 8MiB"}) {
    for (const char* fault : {"stall", "gpu_hang", "crash", "link_drop", "link_drop, link: nvlink", "mismatch"}) {
      const std::string yaml = fmt::format(
          "{{duration: 30s, cluster: {{nodes: 4, gpus_per_node: 2}}, faults: [{{rank: 3, at: 2.5s, kind: {}}}], "
          "workload: {{step: [{{op: compute, time: 1s}}, {{op: {}}}]}}}}",
          fault, op);
      const Simulated flow(yaml, Fidelity::kFlow);
      const Simulated step(yaml, Fidelity::kStep);
      for (Rank rank = 0; rank < 8; ++rank) {
        const auto counts = [&](const Simulated& run) {
          const LaneCounters c = run.total(rank);
          return std::array{run.reports[rank].communicators[0].completed,
                            c.sends_posted,
                            c.sends_started,
                            c.sends_done,
                            c.receives_posted,
                            c.receives_done};
        };
        EXPECT_EQ(counts(flow), counts(step)) << yaml << " on rank " << rank;
      }
    }
  }
}

}  // namespace
}  // namespace faultline
