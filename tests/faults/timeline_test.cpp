#include "faultline/faults/timeline.hpp"

#include <gtest/gtest.h>

#include "faultline/faults/mismatch.hpp"

namespace faultline {
namespace {

const FaultKind* kind(std::string_view name) { return &find_by_name(fault_kinds(), name, "kind"); }
Target on(Ranks ranks) { return {Target::Kind::kRanks, std::move(ranks)}; }
Cluster cluster() { return {.pools = {{2}}, .gpus_per_node = 4, .nvlink_domain = 4, .nic = {.per_node = 2}}; }

TEST(Timeline, FaultsOnOneRankCompoundAndPass) {
  const Timeline timeline(
      {{.kind = kind("throttle"), .target = on({1}), .at = 10s, .lasts = 20s, .settings = {{"factor", 2}}},
       {.kind = kind("throttle"),
        .target = {Target::Kind::kNode, {}, 0},
        .at = 15s,
        .settings = {{"factor", 1.5}}}},
      cluster());
  for (const auto& [now, factor] :
       {std::pair(9s, 1.0), std::pair(10s, 2.0), std::pair(20s, 3.0), std::pair(30s, 1.5)}) {
    EXPECT_EQ(timeline.condition(1, now).compute_factor, factor);
  }
  EXPECT_EQ(timeline.condition(4, 20s).compute_factor, 1);
  EXPECT_EQ(timeline.next_change(1, 15s), 30s);
  EXPECT_EQ(timeline.next_change(1, 30s), kNever);
}

TEST(Timeline, ARampGrowsToItsStrength) {
  const Timeline timeline(
      {{.kind = kind("throttle"), .target = on({1}), .at = 10s, .settings = {{"factor", 3}}, .ramp = 100s}},
      cluster());
  EXPECT_EQ(timeline.condition(1, 9s).compute_factor, 1);
  EXPECT_NEAR(timeline.condition(1, 60s).compute_factor, 2, 0.1);
  EXPECT_EQ(timeline.condition(1, 110s).compute_factor, 3);
  EXPECT_EQ(timeline.next_change(1, 110s), kNever);
}

TEST(Timeline, AFaultWithADutyIsThereForThatShareOfTheTime) {
  const Timeline timeline(
      {{.kind = kind("throttle"), .target = on({1}), .settings = {{"factor", 2}}, .duty = 0.3}}, cluster());
  int seconds = 0;
  for (Duration now{}; now < 10'000s; now += 1s) seconds += timeline.condition(1, now).compute_factor == 2 ? 1 : 0;
  EXPECT_NEAR(seconds, 3000, 400);
}

TEST(Timeline, AFlapIsDownAtTheStartOfEachPeriod) {
  const Timeline timeline({{.kind = kind("link_flap"),
                            .target = on({0}),
                            .at = 1s,
                            .lasts = 4100ms,
                            .settings = {{"down", 0.3}, {"period", 2}}}},
                          cluster());
  std::vector<std::pair<Duration, double>> changes;
  for (Duration now = timeline.next_change(0, 0s); now != kNever; now = timeline.next_change(0, now)) {
    changes.emplace_back(now, timeline.condition(0, now).port(Transport::kNic).share);
  }
  EXPECT_EQ(changes, (decltype(changes){{1s, 0}, {1300ms, 1}, {3s, 0}, {3300ms, 1}, {5s, 0}, {5100ms, 1}}));
}

TEST(Timeline, ALinkFaultHitsAllRanksBehindTheLink) {
  Fault fault{.kind = kind("link_drop"), .target = on({5})};
  EXPECT_EQ(ranks_hit_by(fault, cluster()), (Ranks{4, 5}));
  fault.settings.set("link", static_cast<int>(Transport::kNvlink));
  EXPECT_EQ(ranks_hit_by(fault, cluster()), (Ranks{5}));
  fault = {.kind = kind("link_drop"), .target = {Target::Kind::kSwitch, {}, 1}};
  EXPECT_EQ(ranks_hit_by(fault, cluster()), (Ranks{2, 3, 6, 7}));
}

TEST(Timeline, AMismatchHappensOnceOnEachRank) {
  Timeline timeline({{.kind = kind("mismatch"),
                      .target = on({1, 2}),
                      .at = 5s,
                      .settings = {{"what", static_cast<int>(Mismatch::kSkip)}}}},
                    cluster());
  EXPECT_EQ(timeline.take_mismatch(1, 4s), std::nullopt);
  EXPECT_EQ(timeline.take_mismatch(1, 6s), Mismatch::kSkip);
  EXPECT_EQ(timeline.take_mismatch(1, 7s), std::nullopt);
  EXPECT_EQ(timeline.take_mismatch(2, 8s), Mismatch::kSkip);
  EXPECT_EQ(timeline.injected()[0].first_effect, 6s);
}

TEST(Mismatch, ChangesOnlyWhatItNames) {
  using Calls = std::vector<Signature>;
  const Signature sum{Op::kAllReduce, DataType::kFloat32, {64}};
  EXPECT_EQ(mismatched_calls(sum, Mismatch::kOp), (Calls{{Op::kBroadcast, DataType::kFloat32, {64}}}));
  EXPECT_EQ(mismatched_calls(sum, Mismatch::kSize), (Calls{{Op::kAllReduce, DataType::kFloat32, {32}}}));
  EXPECT_EQ(mismatched_calls(sum, Mismatch::kDtype), (Calls{{Op::kAllReduce, DataType::kBfloat16, {32}}}));
  EXPECT_EQ(mismatched_calls(sum, Mismatch::kSkip), Calls{});
  EXPECT_EQ(mismatched_calls(sum, Mismatch::kExtra), (Calls{kBarrier, sum}));
}

TEST(Truth, SlowComputeAndCommunicationJoinOnlyOnOneRankAtOneTime) {
  const auto classes = [](Rank rank, Duration at) {
    const Injected compute{.fault_class = FaultClass::kS1, .ranks = {1}, .at = 0s, .end = 10s, .first_effect = 0s};
    const Injected link{.fault_class = FaultClass::kS2, .ranks = {rank}, .at = at, .first_effect = at};
    std::vector<FaultClass> found;
    for (const RightAnswer& answer : right_answers({compute, link})) found.push_back(answer.fault_class);
    return found;
  };
  EXPECT_EQ(classes(1, 5s), std::vector{FaultClass::kS3});
  EXPECT_EQ(classes(2, 5s), (std::vector{FaultClass::kS1, FaultClass::kS2}));
  EXPECT_EQ(classes(1, 10s), (std::vector{FaultClass::kS1, FaultClass::kS2}));
}

}  // namespace
}  // namespace faultline
