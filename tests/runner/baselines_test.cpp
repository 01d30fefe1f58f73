// Each baseline on simulated faults.
#include <gmock/gmock.h>

#include "runner/said.hpp"

namespace faultline {
namespace {

TEST(Baselines, EachFindsWhatItsMethodCanSee) {
  EXPECT_EQ(said("nccl-ras", "stall"), "H1 on rank 5 by 90");
  EXPECT_EQ(said("nccl-ras", "throttle, factor: 3"), "");
  EXPECT_EQ(said("stacks", "stall"), "H1 on rank 5 by 90");
  EXPECT_EQ(said("stacks", "mismatch"), "H2 on rank 5 by 90");
  EXPECT_EQ(said("c4d", "link_degrade, factor: 3"), "S2 on rank 5 by 40");
  EXPECT_EQ(said("c4d", "link_drop"), "H3 on rank 5 by 60");
  EXPECT_EQ(said("greyhound", "throttle, factor: 1.3"), "S1 on rank 5 by 30");
  EXPECT_EQ(said("greyhound", "throttle, factor: 1.05"), "");
  EXPECT_EQ(said("bisection", "gpu_hang"), "H3 on rank 5 by 210");
  EXPECT_EQ(said("bisection", "mismatch"), "undetermined on no rank by 210");
}

TEST(Baselines, NoneRaisesAnAlarmInAHealthyJobWithALongCheckpoint) {
  for (const DetectorKind& kind : detector_kinds()) EXPECT_EQ(said(std::string(kind.name), ""), "") << kind.name;
}

TEST(Baselines, AHeartbeatFindsOnlyTheDead) {
  EXPECT_EQ(said("heartbeat", "crash"), "H3 on rank 5 by 50");
  EXPECT_EQ(said("{name: heartbeat, missed_reports: 65}", "crash"), "H3 on rank 5 by 90");
  EXPECT_EQ(said("heartbeat", "stall"), "");
}

/// What a detector with its published settings first says of faults at 130 s in one data-parallel group.
std::string published(const std::string& detector, const std::string& faults,
                      const std::string& call = "all_reduce, size: 1GiB", const std::string& duration = "500s") {
  const std::string yaml = fmt::format(
      "{{duration: {}, cluster: {{nodes: 8, gpus_per_node: 1}}, communicator: {{algorithm: ring}}, detectors: "
      "[{}], workload: {{step: ["
      "{{op: compute, time: 300ms}}, {{op: {}}}]}}, faults: [{}]}}",
      duration, detector, call, faults);
  const std::vector<Diagnosis> diagnoses =
      run_scenario(parse_scenario(yaml, "test.yaml")).detectors.at(0).diagnoses;
  if (diagnoses.empty()) return "";
  return fmt::format("{} on {} by {:.0f}", name_of(diagnoses[0].fault_class), describe_ranks(diagnoses[0].ranks),
                     10 * std::ceil(to_seconds(diagnoses[0].at) / 10));
}

std::string fault_on(Rank rank, const std::string& kind) {
  return fmt::format("{{rank: {}, at: 130s, kind: {}}}", rank, kind);
}

TEST(CclD, ClassifiesAHangAfterFiveMinutes) {
  EXPECT_EQ(published("ccl-d", fault_on(5, "stall")), "H1 on rank 5 by 440");
  EXPECT_EQ(published("ccl-d", fault_on(5, "mismatch, what: size")), "H2 on rank 5 by 440");
  EXPECT_EQ(published("ccl-d", fault_on(5, "gpu_hang")), "H3 on rank 5 by 440");
  EXPECT_EQ(published("ccl-d", fault_on(5, "stall"), "barrier"), "") << "it ignores tiny all-reduces";
}

TEST(CclD, ClassifiesSlownessByTheSpreadOfARound) {
  EXPECT_EQ(published("ccl-d", fault_on(5, "throttle, factor: 2")), "S1 on rank 5 by 240");
  EXPECT_EQ(published("ccl-d", fault_on(5, "link_degrade, factor: 8")), "S2 on rank 5 by 240");
  EXPECT_EQ(
      published("ccl-d", fault_on(5, "throttle, factor: 1.5") + ',' + fault_on(2, "link_degrade, factor: 8")),
      "S3 on ranks 2, 5 by 240");
  EXPECT_EQ(published("ccl-d", fault_on(5, "link_degrade, factor: 2")), "") << "R must be above 3";
}

TEST(CclD, NeedsWireTimeInBothDirectionsToNameASlowLink) {
  int named_by_sends = 0;
  for (Rank rank = 0; rank < 8; ++rank) {
    const std::string right = fmt::format("S2 on rank {} by 240", rank);
    EXPECT_EQ(published("ccl-d", fault_on(rank, "link_degrade, factor: 8")), right);
    named_by_sends += published("ccl-d-send", fault_on(rank, "link_degrade, factor: 8")) == right ? 1 : 0;
  }
  EXPECT_LT(named_by_sends, 5);
}

TEST(Watchdog, NamesNobodyAfterTenMinutes) {
  EXPECT_EQ(published("watchdog", fault_on(5, "stall"), "barrier", "800s"), "undetermined on no rank by 740");
}

}  // namespace
}  // namespace faultline
