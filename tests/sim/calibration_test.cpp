#include <fmt/core.h>
#include <gmock/gmock.h>

#include "faultline/config/load.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/runner/estimate/calibrate.hpp"
#include "faultline/sim/collective.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

sim::NcclRun only_run(const std::string& text, const std::string& name = "job.log",
                      const sim::LogHints& hints = {}) {
  const sim::NcclLog log = sim::read_nccl_log(text, name, hints);
  EXPECT_EQ(log.runs.size(), 1U);
  return log.runs.at(0);
}

constexpr const char* kAllReduceOn16 =
    "1000000000 250000000 float sum -1 5000.0 200.00 375.00 0 5000.0 200.00 375.00 0\n";

TEST(NcclLog, AnEscapeThatItsLineCutsShortCostsNoRow) {
  EXPECT_EQ(only_run(std::string("word\x1b\n") + kAllReduceOn16).rows.size(), 1U);
}

TEST(NcclLog, ReadsThroughPrefixesDebugLinesAndAWarmUpRow) {
  const sim::NcclRun run = only_run(
      "[1,0]<stdout>:#  Rank  0 Group  0 Pid 7 on a device  0 [0x19] H100\r\n"
      "[1,0]<stdout>:#  Rank  1 Group  0 Pid 7 on b device  0 [0x19] H100\r\n"
      "a:7:7 [0] NCCL INFO comm 0x1 rank 0 nranks 2 - Init COMPLETE\r\n"
      "[1,0]<stdout>:   0 0 float sum -1 0.2 0.00 0.00 0 0.2 0.00 0.00 0\r\n"
      "[1,0]<stdout>:1000 250 float sum -1 900.0 0.00 0.00 0 800.0 0.00 0.00 0\r\n"
      "\x1b[32m0:\x1b[0m 2000000 500000 float sum -1a:7:9 [0] NCCL INFO Connected all rings\r\n"
      "0:   100.0 20.00 20.00 0 100.0 20.00 20.00 0\r\n"
      "0: 4000000 1000000 float sum -1 4000 1.00 1.00 0 200.0 20.00 20.00 0\r\n");
  EXPECT_EQ(std::tuple(run.op, run.nodes, run.gpus_per_node), std::tuple(Op::kAllReduce, 2, 1));
  ASSERT_EQ(run.rows.size(), 2U);
  EXPECT_EQ(run.rows[0].time, 100us);
  EXPECT_EQ(run.rows[1].time, 200us);
}

TEST(NcclLog, TellsOpsAndRanksFromOldAndNewColumns) {
  const sim::NcclLog log =
      sim::read_nccl_log(std::string(kAllReduceOn16) +
                             "8000000 500000 float 100.0 80.00 60.00 0e+00 100.0 80.00 60.00 0e+00\n"
                             "6400000 100000 half none -1 100.0 64.00 62.00 0 100.0 64.00 62.00 N/A\n"
                             "3200000 100000 float sum 100.0 32.00 28.00 1e-07 100.0 32.00 28.00 1e-07\n"
                             "1600000 400000 float sum 0 100.0 16.00 16.00 0 100.0 16.00 16.00 0\n"
                             "3200000 800000 float sum 0 100\n",
                         "job.log", {});
  std::vector<std::tuple<Op, int, int>> runs;
  runs.reserve(log.runs.size());
  for (const sim::NcclRun& run : log.runs) runs.emplace_back(run.op, run.nodes, run.gpus_per_node);
  EXPECT_THAT(runs, testing::ElementsAre(std::tuple(Op::kAllReduce, 2, 8), std::tuple(Op::kAllGather, 1, 4),
                                         std::tuple(Op::kAllToAll, 4, 8), std::tuple(Op::kReduceScatter, 1, 8)));
  EXPECT_THAT(log.warnings, testing::ElementsAre(HasSubstr("cut short"), HasSubstr("no reduce")));
}

TEST(NcclLog, BelievesANameOnlyWhereTheColumnsLeaveAChoice) {
  EXPECT_EQ(only_run(std::string("Linking all_gather_perf\n") + kAllReduceOn16).op, Op::kAllReduce);
  const std::string unchecked = "6400000 100000 half none -1 100.0 64.00 62.00 N/A 100.0 64.00 62.00 N/A\n";
  EXPECT_EQ(only_run("+ mpirun build/alltoall_perf -c 0\n" + unchecked).op, Op::kAllToAll);
  EXPECT_EQ(only_run(unchecked, "allgather.out").op, Op::kAllGather);
  EXPECT_THAT([&] { only_run(unchecked); }, ThrowsMessage<InputError>(HasSubstr("print alike")));
}

TEST(NcclLog, TakesTheShapeFromTheUserOrTheNameAndRefusesToGuess) {
  EXPECT_EQ(only_run(kAllReduceOn16, "h100_4x4_ib.txt").nodes, 4);
  EXPECT_EQ(only_run(kAllReduceOn16, "h100_4x4_ib.txt", {.shape = {{16, 1}}}).nodes, 16);
  EXPECT_THAT(
      [] {
        only_run(kAllReduceOn16, "job.log", {.shape = {{4, 8}}});
      },
      ThrowsMessage<InputError>(HasSubstr("is of 16")));
  EXPECT_THAT([] { only_run("1000000000 250000000 float sum -1 50000 20.00 39.96 0\n"); },
              ThrowsMessage<InputError>(HasSubstr("job.log@4x8")));
  EXPECT_THAT([] { only_run("Segmentation fault\n"); }, ThrowsMessage<InputError>(HasSubstr("no table")));
}

std::string table_of(const Cluster& cluster, Op op) {
  std::string text;
  for (std::uint64_t size = 4096; size <= 1 << 30; size *= 2) {
    const double seconds = sim::CollectiveEstimator(cluster, {}, op).seconds({size}) * (size == 1 << 20 ? 9 : 1);
    const double rate = static_cast<double>(size) / seconds / 1e9;
    text +=
        fmt::format("{} {} float {} -1 {:.2f} {:.2f} {:.2f} 0\n", size,
                    size / 4 / (op == Op::kAllReduce ? 1 : cluster.ranks()), op == Op::kAllReduce ? "sum" : "none",
                    seconds * 1e6, rate, rate * sim::bus_factor(op, cluster.ranks()));
  }
  return text;
}

TEST(Calibrate, RecoversAClusterDespiteAnOutlierAndKeepsTheRestOfTheFile) {
  const auto truth = [](int nodes) {
    return parse_platform(
               fmt::format("cluster: {{nodes: {}, gpu: {{preset: a100, nvlink_bandwidth: 190GB/s}}, nic: "
                           "{{bandwidth: 100Gbps, "
                           "efficiency: 70%, latency: 12us, step_time: {{ll: 4us, ll128: 15us, simple: 30us}}}}}}",
                           nodes),
               "truth")
        .cluster;
  };
  const ScratchFolder folder;
  replace_file(folder / "in.yaml",
               "# Ours.\ncluster:\n  nodes: 64  # two rows\n  gpu: a100\n  nic: {bandwidth: 100Gbps}\n\n# "
               "Later.\nseed: 3\n");
  std::vector<std::string> logs;
  for (const int nodes : {1, 4, 8}) {
    const std::string path = folder / fmt::format("{}.log", nodes);
    replace_file(path, table_of(truth(nodes), Op::kAllReduce) + table_of(truth(nodes), Op::kAllGather));
    logs.push_back(fmt::format("{}@{}x8", path, nodes));
  }
  const Calibration calibration = calibrate(folder / "in.yaml", {}, logs);
  EXPECT_GT(errors_of(calibration.runs, &Calibration::Run::before).median, 0.2);
  EXPECT_LT(errors_of(calibration.runs, &Calibration::Run::after).median, 0.02);
  EXPECT_THAT(calibration.scenario, testing::AllOf(testing::StartsWith("# Ours.\n# two rows\n"),
                                                   testing::EndsWith("\n\n# Later.\nseed: 3\n")));

  const Cluster fitted = parse_platform(calibration.scenario, "out").cluster;
  for (const Bytes size : {Bytes{1 << 20}, Bytes{1 << 30}}) {
    EXPECT_NEAR(sim::CollectiveEstimator(fitted, {}, Op::kAllReduce).seconds(size) /
                    sim::CollectiveEstimator(truth(64), {}, Op::kAllReduce).seconds(size),
                1, 0.05);
  }
}

}  // namespace
}  // namespace faultline
