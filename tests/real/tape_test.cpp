// The plugin under the very calls that NCCL 2.28.9 and PyTorch 2.11 made on an H100. Rank 2 had the fault.
#include "faultline/real/plugin/summarizer.hpp"
#include "real/fake_driver.hpp"
#include "real/watch_fixture.hpp"

namespace faultline::real {
namespace {

using testing::HasSubstr;
using testing::Not;

class Tape : public Watch {
 protected:
  void play(const std::string& job) {
    start_watch();
    for (int rank = 0; rank < 3; ++rank) {
      const std::string tape = folder / std::to_string(rank);
      const std::string kept = fmt::format("{}/tests/recordings/gpu/tapes/{}/{}.tape.gz", SOURCE_DIR, job, rank);
      ASSERT_EQ(Process(fmt::format("sh -c \"gzip -dc '{}' >'{}'\"", kept, tape)).wait(), 0);
      ranks.emplace_back(fmt::format("FAULTLINE_ADDRESS={} FAULTLINE_PERIOD=200ms LOCAL_RANK={} '{}' '{}' '{}'",
                                     to_string(address), rank, TAPE_PLAYER, PLUGIN, tape));
    }
  }

  ScratchFolder folder;
};

TEST_F(Tape, AnAllToAllIsOpenUntilItsDataHasComeThoughNcclSaysThatItHasEnded) {
  play("experts-stall");
  EXPECT_TRUE(says(R"("class":"H1","ranks":[2])")) << watch->out();
}

TEST_F(Tape, AMismatchThatLeavesAKernelHalfEnded) {
  play("ddp-mismatch-op");
  ASSERT_TRUE(says(R"("class":"H2","ranks":[2])")) << watch->out();
  const int before = reports();
  EXPECT_TRUE(eventually([&] { return reports() > before + 3 * 15; }));
  EXPECT_THAT(watch->out(), Not(HasSubstr(R"("class":"H3")")));
}

TEST_F(Tape, AMessageThatASocketHasLost) {
  play("ddp-link_drop");
  EXPECT_TRUE(says(R"("class":"H3","ranks":[0,2],"component":"nic")")) << watch->out();
}

// On NVLink no proxy op tells that data is missing.
TEST(Summarizer, KeepsTheLastOpOpenWhileTheComputeStreamWaits) {
  const auto tracks = std::make_unique<plugin::Tracks>();
  const auto communicator = std::make_unique<plugin::CommunicatorTrack>(1, "world", 2, 0);
  tracks->communicators[0] = communicator.get();
  plugin::StreamWaits waits(FAKE_DRIVER);
  plugin::Summarizer summarizer(*tracks);
  summarizer.follow(waits);

  waits.begin(nullptr);
  fake_gpu()->queued_ms += 500;
  waits.end();
  waits.poll(1ms);
  plugin::OpTrack& op = *communicator->begin_op({{Op::kAllReduce, DataType::kFloat32, {4}}}, 1);
  op.exited_at = op.entered_at = machine_time().count();
  EXPECT_EQ(summarizer.report().blocked_on, 0);

  fake_gpu()->done_ms = fake_gpu()->queued_ms;
  waits.poll(2ms);
  EXPECT_EQ(summarizer.report().blocked_on, Report::kNotBlocked);
}

}  // namespace
}  // namespace faultline::real
