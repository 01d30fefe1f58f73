#include <deque>
#include <map>

#include <gtest/gtest.h>

#include "faultline/core/error.hpp"
#include "faultline/real/gpu/channel_program.hpp"
#include "faultline/real/launcher.hpp"
#include "faultline/real/wire/frame.hpp"

namespace faultline::real {
namespace {

/// The kernels' own logic for five ranks, with a loop in place of the GPU: a turn of each block takes a
/// microsecond.
class KernelsOnCpu {
 public:
  static constexpr int kRanks = 5;

  KernelsOnCpu(const Signature& signature, Algorithm algorithm, int halted = -1)
      : schedule_(schedule_of(signature, algorithm)), schedule_index_(*schedule_) {
    rate.store(1'000'000'000);
    Ranks ranks{0, 1, 2, 3, 4};
    ranks.resize(schedule_->members());
    for (const Rank rank : ranks) {
      const Part& part = parts_.emplace_back(Part{schedule_.get(),
                                                  &schedule_index_,
                                                  {signature, ranks, rank, 7},
                                                  rank == halted ? schedule_index_.middle_round(rank) : kNoRound});
      std::vector<std::byte>& buffer = buffers.emplace_back(part.payload.buffer_size());
      part.prepare(buffer);
      for (int channel = 0; channel < schedule_->channels(); ++channel) {
        auto& actions =
            actions_.emplace_back(gpu::actions_of(part, channel, reinterpret_cast<unsigned char*>(buffer.data()),
                                                  [&](const Connection& connection, gpu::Action& action) {
                                                    action.mailbox = &mailboxes_[&connection];
                                                    action.lane = &frames.at(rank);
                                                    action.rate = &rate;
                                                  }));
        walkers_.emplace_back(
            gpu::ChannelProgram{actions.data(), static_cast<int>(actions.size()), part.halt_round}, controls, now);
      }
    }
  }

  /// Whether all blocks finish within 20 ms.
  bool run() {
    for (const std::uint64_t end = now + 20'000'000; now < end; now += 1000) {
      bool all_finished = true;
      for (gpu::ChannelWalker& walker : walkers_) {
        const gpu::Work work = walker.next(now);
        for (unsigned thread = 0; thread < 3; ++thread) gpu::copy_share(work, thread, 3);
        all_finished = all_finished && work.kind == gpu::Work::kFinished;
      }
      if (all_finished) return true;
    }
    return false;
  }

  bool is_right(Rank rank) const { return parts_[rank].payload.is_right(buffers[rank]); }

  std::deque<std::vector<std::byte>> buffers;
  std::array<gpu::LaneFrame, kRanks> frames;
  gpu::Controls controls;
  gpu::SharedWord rate;
  std::uint64_t now = 0;

 private:
  static std::unique_ptr<Schedule> schedule_of(const Signature& signature, Algorithm algorithm) {
    const Cluster cluster{
        .pools = {{kRanks}}, .gpus_per_node = 1, .nvlink_domain = algorithm == Algorithm::kNvls ? kRanks : 1};
    const Communicator communicator(cluster, {0, 1, 2, 3, 4}, {.algorithm = algorithm, .channels = 3});
    return signature.op == Op::kSendRecv ? communicator.schedule(signature, 0, 1)
                                         : communicator.schedule(signature);
  }

  std::unique_ptr<Schedule> schedule_;
  ScheduleIndex schedule_index_;
  std::deque<Part> parts_;
  std::deque<std::vector<gpu::Action>> actions_;
  std::map<const Connection*, gpu::Mailbox> mailboxes_;
  std::deque<gpu::ChannelWalker> walkers_;
};

constexpr Signature kSum{Op::kAllReduce, DataType::kFloat32, {150'000}};

TEST(KernelLogic, EveryOpGivesTheRightResultAndTheCheckSeesAWrongByte) {
  for (std::size_t op = 0; op < names_of(Op{}).size(); ++op) {
    for (const Algorithm algorithm : {Algorithm::kRing, Algorithm::kTree, Algorithm::kNvls, Algorithm::kPat}) {
      for (const std::uint64_t bytes : {2, 30'002}) {
        KernelsOnCpu kernels({static_cast<Op>(op), DataType::kBfloat16, {bytes}}, algorithm);
        ASSERT_TRUE(kernels.run());
        const auto last = static_cast<Rank>(kernels.buffers.size()) - 1;
        for (Rank rank = 0; rank <= last; ++rank)
          EXPECT_TRUE(kernels.is_right(rank)) << op << " of " << bytes << " on " << rank;
        kernels.buffers[last].back() ^= std::byte{1};
        EXPECT_TRUE(bytes == 2 || !kernels.is_right(last)) << op;
      }
    }
  }
}

TEST(KernelLogic, IsPacedAndCountsItsTimeOnTheWire) {
  KernelsOnCpu kernels(kSum, Algorithm::kRing);
  kernels.rate.store(0);
  EXPECT_FALSE(kernels.run());
  kernels.rate.store(100'000'000);
  ASSERT_TRUE(kernels.run());
  // Each of three channels sends eight messages of 10,000 bytes, which take 0.1 ms each.
  const LaneCounters counters = gpu::read_frame(kernels.frames[0]);
  EXPECT_EQ(counters.sends_done, 24U);
  EXPECT_EQ(counters.bytes_sent, 240'000U);
  EXPECT_NEAR(to_seconds(counters.wire), 3 * (0.020 + 0.0008), 0.0002);
}

TEST(KernelLogic, AHaltedGpuAloneHasNothingPosted) {
  KernelsOnCpu kernels(kSum, Algorithm::kRing, 3);
  EXPECT_FALSE(kernels.run());
  for (Rank rank = 0; rank < KernelsOnCpu::kRanks; ++rank) {
    const LaneCounters c = gpu::read_frame(kernels.frames[rank]);
    EXPECT_EQ(c.sends_posted == c.sends_done && c.receives_posted == c.receives_done, rank == 3);
  }
  kernels.controls.ignore_halts.store(1);
  EXPECT_TRUE(kernels.run() && kernels.is_right(0));
}

TEST(KernelLogic, AnAbortEndsEveryWait) {
  KernelsOnCpu kernels(kSum, Algorithm::kRing, 3);
  EXPECT_FALSE(kernels.run());
  kernels.controls.abort.store(1);
  EXPECT_TRUE(kernels.run());
}

TEST(Frames, SurviveArrivingAByteAtATime) {
  FrameReader reader;
  std::vector<Frame> frames;
  for (const char byte : to_bytes({Frame::Kind::kContact, {1, ~0ULL}, "text"}) + to_bytes({Frame::Kind::kReady})) {
    reader.feed({&byte, 1});
    while (std::optional<Frame> frame = reader.next()) frames.push_back(*frame);
  }
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_EQ(frames[0].words, (Words{1, ~0ULL}));
  EXPECT_EQ(frames[0].text, "text");
}

std::optional<Launched> launched_with(const std::map<std::string, std::string>& variables) {
  return launched([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

TEST(Launcher, FindsRankZeroFromTheUsualVariables) {
  const Launched slurm = launched_with({{"SLURM_PROCID", "9"},
                                        {"SLURM_STEP_NUM_TASKS", "16"},
                                        {"SLURM_STEP_TASKS_PER_NODE", "8(x2)"},
                                        {"SLURM_STEP_NODELIST", "gpu[03-04,09]-ib,cpu1"}})
                             .value();
  EXPECT_EQ(slurm.rank, 9);
  EXPECT_EQ(slurm.coordinator.host, "gpu03-ib");
  const Launched torch = launched_with({{"RANK", "1"},
                                        {"WORLD_SIZE", "4"},
                                        {"LOCAL_WORLD_SIZE", "2"},
                                        {"MASTER_ADDR", "head"},
                                        {"SLURM_PROCID", "0"},
                                        {"SLURM_STEP_NUM_TASKS", "2"}})
                             .value();
  EXPECT_EQ(torch.size, 4);
  EXPECT_EQ(torch.coordinator.host, "head");
  EXPECT_FALSE(launched_with({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}));
  EXPECT_THROW(
      launched_with(
          {{"OMPI_COMM_WORLD_RANK", "0"}, {"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}),
      InputError);
}

}  // namespace
}  // namespace faultline::real
