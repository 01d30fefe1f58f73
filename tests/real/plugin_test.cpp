// The plugin under orders of events that NCCL's source shows to be possible.
#include "real/watch_fixture.hpp"

namespace faultline::real {
namespace {

using testing::HasSubstr;
using testing::Not;

using Plugin = Watch;

TEST_F(Plugin, KeepsBroadcastsVisibleUnlessTheJobHasChosen) {
  start_watch();
  start_rank(0, "idles", torchrun_variables(0));
  start_rank(2, "idles", "NCCL_ALLGATHERV_ENABLE=1" + torchrun_variables(2));
  for (Process& rank : ranks) rank.wait();
  EXPECT_EQ(ranks[0].out(), "NCCL_ALLGATHERV_ENABLE=0\n");
  EXPECT_EQ(ranks[1].out(), "NCCL_ALLGATHERV_ENABLE=1\n");
}

TEST_F(Plugin, NamesAStallWhenKernelTimesHaveDrifted) {
  start_watch();
  start_ranks({"drifts", "drifts", "stalls", "drifts"});
  EXPECT_TRUE(says(R"("class":"H1","ranks":[2])")) << watch->out();
  EXPECT_TRUE(
      eventually([&] { return ranks[0].err().find("kernel times of earlier ones") != std::string::npos; }));
  EXPECT_THAT(ranks[2].err(), Not(HasSubstr("kernel times")));
}

TEST_F(Plugin, ACancelledJobHasEnded) {
  start_watch();
  start_ranks({"waits", "waits", "waits", "waits"});
  ASSERT_TRUE(eventually([&] { return reports() > 4; }));
  for (const Process& rank : ranks) rank.signal(SIGTERM);
  EXPECT_TRUE(says("the job ended"));
  EXPECT_THAT(watch->out(), Not(HasSubstr(R"("class":"H)")));
  for (Process& rank : ranks) EXPECT_EQ(rank.wait(), -1) << "the signal must still end it";
  ranks.clear();
}

TEST_F(Plugin, NamesAKilledRankThoughItsLauncherCancelsTheRest) {
  start_watch();
  start_ranks({"idles", "idles", "idles", "idles"});
  ASSERT_TRUE(eventually([&] { return reports() > 8; }));
  ranks[2].signal(SIGKILL);
  ranks[2].wait();
  for (const Process& rank : ranks) rank.signal(SIGTERM);
  EXPECT_TRUE(says(R"("class":"H3","ranks":[2])")) << watch->out();
  ranks.clear();
}

TEST_F(Plugin, AnOpThatIsEnqueuedAndNeverBeginsIsTheGpus) {
  start_watch();
  start_job("enqueues");
  EXPECT_TRUE(says(R"("class":"H3","ranks":[2],"component":"gpu")")) << watch->out();
  EXPECT_THAT(watch->out(), Not(HasSubstr(R"("class":"H1")")));
}

TEST_F(Plugin, SparesTheNeighbourWhoseProxyThreadDiedWithARank) {
  start_watch("", 0, "--set hang_after=6s");
  start_ranks({"waits", "waits", "idles", "enqueues"});
  ASSERT_TRUE(eventually([&] { return reports() > 8; }));
  ranks[2].signal(SIGKILL);
  ASSERT_TRUE(says(R"("class":"H3","ranks":[2],"component":"host")")) << watch->out();
  const int before = reports();
  EXPECT_TRUE(eventually([&] { return reports() > before + 3 * 15; }));
  EXPECT_THAT(watch->out(), Not(testing::ContainsRegex(R"("ranks":\[[0-9,]*3)")));
  ranks.clear();
}

TEST_F(Plugin, GoesOnAfterSeveralOpsWithoutKernelEvents) {
  start_watch();
  start_ranks({"graph-waits", "graph-waits", "graph", "graph-waits"});
  EXPECT_TRUE(says(R"("class":"H1","ranks":[2])")) << watch->out();
}

TEST_F(Plugin, GivesSiblingGroupsOneLabel) {
  const ScratchFolder folder;
  start_watch("", 0, fmt::format("--out '{}' --record", folder / "out"));
  start_job("differs");
  ASSERT_TRUE(says(R"("class":"H2")"));
  const std::string manifest = read_file(folder / "out/telemetry/manifest.json", Bytes{1 << 20});
  EXPECT_THAT(manifest, HasSubstr(R"({"label":"mesh_tp","ranks":[0,1],"shares_input":true})"));
  EXPECT_THAT(manifest, HasSubstr(R"({"label":"mesh_tp","ranks":[2,3],"shares_input":true})"));
  watch.reset();
}

TEST_F(Plugin, WarnsOnceOfAnNcclThatItCanBreak) {
  start_watch();
  start_ranks({"idles", "idles", "idles", "idles"});
  for (Process& rank : ranks) rank.wait();
  // Odd ranks use the interface of NCCL 2.27.
  const std::string warnings = ranks[1].err();
  EXPECT_THAT(warnings, HasSubstr("use 2.28.3 or later"));
  EXPECT_EQ(warnings.find("2.28.3"), warnings.rfind("2.28.3"));
  EXPECT_EQ(ranks[0].err(), "");
}

TEST_F(Plugin, TellsApartRanksThatOneSlurmTaskHasSpawned) {
  start_watch();
  for (int rank = 0; rank < 4; ++rank)
    start_rank(rank, rank == 3 ? "differs" : "waits",
               fmt::format("SLURM_PROCID={} SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0", rank / 2));
  EXPECT_TRUE(says(R"("gpu":1}],"class":"H2","ranks":[3])")) << watch->out() << watch->err();
}

}  // namespace
}  // namespace faultline::real
