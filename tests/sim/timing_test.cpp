#include <fmt/core.h>
#include <gtest/gtest.h>

#include "faultline/core/network.hpp"
#include "sim/simulated.hpp"

namespace faultline {
namespace {

constexpr double kRate = 50e9 * 0.975;
constexpr double kSendRate = 50e9 * 0.91;
constexpr double kLaunch = 8.4e-6;
constexpr double kStepTime = 17e-6;
constexpr double kGiB = 1 << 30;

/// Across the network, a ring's steps overlap its bytes.
double ring_seconds(int steps, double bytes_in_a_step, double rate) {
  return kLaunch + steps * std::pow(std::pow(kStepTime, 2.5) + std::pow(bytes_in_a_step / rate, 2.5), 0.4);
}

/// Each test holds for both fidelities.
class Timing : public testing::TestWithParam<sim::Fidelity> {
 protected:
  static Simulated run(const std::string& cluster, const std::string& workload,
                       const std::string& rest = "duration: 1s") {
    return {fmt::format("cluster: {{{}}}\nworkload: {{noise: {{jitter: 0%}}, {}}}\ncommunicator: {{algorithm: "
                        "ring, protocol: simple}}\n{}",
                        cluster, workload, rest),
            GetParam()};
  }

  static std::string one(std::string_view op, std::string_view size = "1GiB", std::string_view group = "world") {
    return fmt::format("step: [{{op: {}, size: {}, group: {}}}]", op, size, group);
  }
};

TEST_P(Timing, AnUncontendedRingMatchesItsClosedForm) {
  for (const int n : {2, 3, 8, 31}) {
    for (const auto& [size, bytes] : {std::pair("1GiB", kGiB), std::pair("1MiB", kGiB / 1024)}) {
      const double lap = ring_seconds(n - 1, bytes / n, kRate);
      const std::string cluster = fmt::format("nodes: {}, gpus_per_node: 1", n);
      const std::string duration = fmt::format("duration: {}s", 7 * lap);
      EXPECT_NEAR(run(cluster, one("all_reduce", size), duration).step_seconds(), 2 * lap - kLaunch, 0.002 * lap)
          << n;
      EXPECT_NEAR(run(cluster, one("all_gather", size), duration).step_seconds(), lap, 0.001 * lap) << n;
    }
  }
}

TEST_P(Timing, RingsOverNodesAddUpTheirNics) {
  const double expected = ring_seconds(2 * 15, kGiB / 16, 4 * kRate);
  EXPECT_NEAR(run("nodes: 4, gpus_per_node: 4", one("all_reduce"), "duration: 100ms").step_seconds(), expected,
              0.01 * expected);
}

TEST_P(Timing, AnNvlinkDomainCanSpanNodes) {
  const double expected = kLaunch + 2 * 7 * (3.4e-6 + kGiB / 8 / 356e9);
  const Simulated simulated =
      run("nodes: 2, gpus_per_node: 4, nvlink_domain: 8", one("all_reduce"), "duration: 100ms");
  EXPECT_NEAR(simulated.step_seconds(), expected, 0.01 * expected);
}

TEST_P(Timing, GroupsThatShareALinkShareItsBandwidth) {
  const auto seconds = [](const std::string& rest) {
    return run("nodes: 4, gpus_per_node: 4, " + rest, "parallelism: {tp: 4}, " + one("all_reduce", "1GiB", "dp"))
        .step_seconds();
  };
  const double alone = seconds("nic: {per_node: 4}");
  EXPECT_NEAR(seconds("nic: {per_node: 2}") / alone, 2, 0.02);
  // Four rings leave a leaf of eight NICs, which has a quarter of their bandwidth towards the spine.
  EXPECT_NEAR(seconds("fabric: {kind: fat_tree, nodes_per_leaf: 2, oversubscription: 4}") / alone, 2, 0.02);
  EXPECT_NEAR(seconds("fabric: {kind: fat_tree, nodes_per_leaf: 2, oversubscription: 2}") / alone, 1, 0.02);
}

TEST_P(Timing, FlowsThatAreHashedOntoOneSpineLinkShareIt) {
  const auto seconds = [](const std::string& routing) {
    return run("nodes: 32, gpus_per_node: 1, nic: {peer_bandwidth: 400Gbps}, fabric: {nodes_per_leaf: 16, "
               "routing: " +
                   routing + "}",
               "parallelism: {pp: 2}, " + one("send_recv", "1GiB", "pp"))
        .step_seconds();
  };
  const Network network({.pools = {{32}},
                         .gpus_per_node = 1,
                         .nvlink_domain = 1,
                         .nic = {.per_node = 1},
                         .fabric = {.nodes_per_leaf = 16, .routing = Routing::kEcmp}});
  std::map<LinkId, int> flows;
  int most = 0;
  for (Rank rank = 0; rank < 32; ++rank) {
    for (const LinkId link : network.route(rank, (rank + 16) % 32, 0)) most = std::max(most, ++flows[link]);
  }
  ASSERT_GT(most, 1);
  EXPECT_NEAR(seconds("ecmp") / seconds("adaptive"), most, 0.03 * most);
}

TEST_P(Timing, StagingThroughTheHostIsAsSlowAsItsPartsInARow) {
  const std::string pools =
      "gpus_per_node: 1, nic: {peer_bandwidth: 400Gbps}, pools: [{nodes: 1, gpu: h100}, {nodes: 1, gpu: mi300x}]";
  const double staged = kGiB * (2 / 50e9 + 1 / 5.25e9 + 1 / 10e9) / 0.91;
  EXPECT_NEAR(run(pools + ", cross_vendor: host_staged", one("send_recv")).step_seconds(), staged, 0.01 * staged);
  EXPECT_NEAR(run(pools, one("send_recv")).step_seconds(), kGiB / kSendRate, 0.01 * kGiB / kSendRate);
}

TEST_P(Timing, ASharedNicIsNeverIdleWhileOpsComeAndGo) {
  const Simulated simulated = run("nodes: 8, gpus_per_node: 2, nic: {per_node: 1}",
                                  "parallelism: {tp: 2, pp: 2}, step: [{op: send_recv, size: 256MiB, group: pp}, "
                                  "{op: all_reduce, size: 1GiB, group: dp}]");
  const double expected = 2 * kGiB * (0.25 / kSendRate + 1.5 / kRate);
  EXPECT_NEAR(simulated.step_seconds(), expected, 0.01 * expected);
}

TEST_P(Timing, OneSendIsHeldBackByItsChannelsUntilItsLinkIsSlowerStill) {
  const auto seconds = [](const std::string& cluster, const std::string& faults) {
    return run(cluster, one("send_recv"), "duration: 1s\nfaults: [" + faults + "]").step_seconds();
  };
  const std::string pair = "nodes: 2, gpus_per_node: 1";
  EXPECT_NEAR(seconds(pair, "") / (kGiB / 25e9), 1, 0.01);
  EXPECT_NEAR(seconds(pair, "{kind: link_degrade, rank: 0, at: 0s, factor: 1.5}") / (kGiB / 25e9), 1, 0.01);
  EXPECT_NEAR(seconds(pair, "{kind: link_degrade, rank: 0, at: 0s, factor: 4}") / (4 * kGiB / kSendRate), 1, 0.01);
  EXPECT_NEAR(seconds("nodes: 2, gpus_per_node: 2", "") / (kGiB / 15e9), 1, 0.01);
}

TEST_P(Timing, ALinkThatHealsInMidMessageIsFastAgainAtOnce) {
  const Simulated simulated =
      run("nodes: 2, gpus_per_node: 1, nic: {peer_bandwidth: 400Gbps}", one("send_recv", "45.5GB"),
          "duration: 2s\nfaults: [{kind: link_degrade, rank: 0, at: 250ms, for: 500ms, factor: 2}]");
  EXPECT_NEAR(simulated.step_seconds(), 1.25, 0.001);
}

TEST_P(Timing, APipelineHasItsBubble) {
  const auto seconds = [](int stages, int micro_batches, int chunks = 1) {
    return run(fmt::format("nodes: 1, gpus_per_node: {}", stages),
               fmt::format("model: {{layers: {}, hidden: 8192, vocabulary: 1}}, parallelism: {{pp: {}}}, "
                           "global_batch: {}, virtual_stages: {}, framework: {{straggling: 0%}}",
                           4 * stages, stages, micro_batches, chunks),
               "duration: 10s")
        .step_seconds();
  };
  const double one_micro_batch = seconds(1, 9) - seconds(1, 8);
  EXPECT_NEAR((seconds(4, 8) - seconds(1, 8)) / one_micro_batch, 3, 0.15);
  EXPECT_NEAR((seconds(4, 8, 4) - seconds(1, 8)) / one_micro_batch, 3.0 / 4, 0.15);
  EXPECT_GT(seconds(2, 3, 4), seconds(2, 2, 4));
}

TEST_P(Timing, OneSlowLinkHoldsTheRingBackButOnlyItShowsOnTheWire) {
  const std::string cluster = "nodes: 8, gpus_per_node: 1";
  const Simulated slow =
      run(cluster, one("all_reduce"), "duration: 3s\nfaults: [{kind: link_degrade, rank: 3, at: 0s, factor: 4}]");
  EXPECT_NEAR(slow.step_seconds() / run(cluster, one("all_reduce")).step_seconds(), 4, 0.04);
  for (Rank rank = 0; rank < 8; ++rank) {
    const LaneCounters sent = slow.total(rank);
    EXPECT_NEAR(static_cast<double>(sent.bytes_sent) / static_cast<double>(slow.total(3).bytes_sent), 1, 0.06);
    EXPECT_NEAR(ratio(sent.wire, sent.wire + sent.gpu_wait + sent.peer_wait), rank == 2 || rank == 3 ? 1 : 0.25,
                0.06)
        << rank;
  }
}

TEST_P(Timing, OneSlowGpuSetsEverybodysPace) {
  const Simulated slow = run("nodes: 2, gpus_per_node: 2",
                             "parallelism: {tp: 2}, step: [{op: compute, time: 100ms}, {op: barrier, group: tp}, "
                             "{op: barrier, group: dp}]",
                             "duration: 3s\nfaults: [{kind: throttle, rank: 3, at: 0s, factor: 1.5}]");
  EXPECT_NEAR(slow.step_seconds(), 0.15, 0.001);
  EXPECT_NEAR(to_seconds(slow.reports[0].own_time), 2, 0.02);
  EXPECT_NEAR(to_seconds(slow.reports[3].own_time), 3, 0.02);
}

TEST_P(Timing, APassingFaultCostsItsLengthAndALastingOneAllTheRest) {
  const auto steps = [](const std::string& fault) {
    return static_cast<double>(run("nodes: 4, gpus_per_node: 1",
                                   "step: [{op: compute, time: 66.94ms}, {op: all_reduce, size: 1GiB}]",
                                   "duration: 10.05s\nfaults: [{rank: 1, at: 2.08s, kind: " + fault + "}]")
                                   .steps.completed);
  };
  for (const std::string kind : {"stall", "gpu_hang", "crash", "link_drop"}) {
    EXPECT_NEAR(steps(kind), 20.5, 0.5) << kind;
    EXPECT_NEAR(steps(kind + ", for: 3s"), 70.5, 0.5) << kind;
  }
}

INSTANTIATE_TEST_SUITE_P(Both, Timing, testing::Values(sim::Fidelity::kFlow, sim::Fidelity::kStep),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace faultline
