#include "faultline/core/telemetry/probe.hpp"

#include <gtest/gtest.h>

#include "faultline/core/telemetry/codec.hpp"

namespace faultline {
namespace {

constexpr Signature kSum{Op::kAllReduce, DataType::kFloat32, {1024}};
constexpr Signature kGather{Op::kAllGather, DataType::kFloat32, {1024}};

/// A rank that computes for 3 ms before each call, and waits 1 ms in it.
class Driver {
 public:
  Driver() {
    probe.learn_call_order();
    probe.add_communicator(10);
    probe.add_communicator(11);
  }

  void call(int slot, const Signature& signature, int times = 1) {
    for (int i = 0; i < times; ++i) {
      probe.begin_compute(now);
      now += 3ms;
      probe.issue(slot, signature, now);
      probe.enter(slot, {signature}, now);
      probe.begin_waiting(slot, now);
      now += 1ms;
      probe.complete(slot, now);
    }
  }

  void step(int sums) {
    call(0, kSum, sums);
    call(1, kGather);
    probe.end_step(now);
  }

  const Report& report() { return probe.report(now); }

  Probe probe{0, 2s};
  Duration now{};
};

TEST(Probe, OwnTimeLeavesOutWaitsAndCheckpoints) {
  Driver rank;
  rank.call(0, kSum, 10);
  rank.probe.begin_host_work(rank.now);
  rank.probe.begin_phase(Phase::kCheckpoint, rank.now += 5ms);
  rank.now += 1min;
  EXPECT_EQ(rank.report().own_time, 35ms);
  EXPECT_EQ(rank.report().gpu_time, 30ms);
  EXPECT_EQ(rank.report().phase, Phase::kCheckpoint);
  EXPECT_EQ(rank.report().clock, rank.now + 2s);
}

TEST(Probe, AReportIsNoLargerAfterManyOps) {
  Driver rank;
  Words early;
  Words late;
  rank.step(1);
  encode(rank.report(), early);
  for (int i = 0; i < 20'000; ++i) rank.step(1);
  encode(rank.report(), late);
  EXPECT_EQ(late.size(), early.size());
}

TEST(Probe, RanksThatReportAtDifferentTimesSampleTheSameOps) {
  Driver early;
  Driver late;
  early.call(0, kSum, 100);
  late.call(0, kSum, 110);
  std::vector<std::uint64_t> positions;
  for (const OpTiming& timing : early.report().communicators[0].timings) positions.push_back(timing.position);
  EXPECT_EQ(positions, (std::vector<std::uint64_t>{32, 64, 80, 96}));
  EXPECT_EQ(late.report().communicators[0].timings, early.report().communicators[0].timings);
}

TEST(Probe, TheHashTellsOrderApart) {
  Driver a;
  Driver b;
  for (const Signature& signature : {kSum, kGather, kSum}) a.call(0, signature);
  for (const Signature& signature : {kGather, kSum, kSum}) b.call(0, signature);
  EXPECT_NE(a.report().communicators[0].hash, b.report().communicators[0].hash);
}

TEST(Probe, OneCallFewerIsADeparture) {
  Driver rank;
  for (int i = 0; i < 5; ++i) rank.step(40);
  EXPECT_EQ(rank.report().departures.count, 0U);
  rank.step(39);
  EXPECT_EQ(rank.report().departures, (Departures{1, 5 * 41 + 40, 11, kGather}));
}

TEST(Probe, OneCallMoreOrFewerIsADepartureHoweverManyAreUsual) {
  for (int usual = 2; usual < 600; ++usual) {
    for (const int actual : {usual - 1, usual + 1}) {
      Driver rank;
      rank.step(usual);
      rank.step(actual);
      EXPECT_EQ(rank.report().departures.count, 1U) << actual << " for " << usual;
    }
  }
}

}  // namespace
}  // namespace faultline
