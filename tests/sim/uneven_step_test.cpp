// Steps in which ranks differ: listed groups, ops of some ranks, sends and receives, and uneven all-to-alls.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "faultline/runner/run/run.hpp"
#include "sim/simulated.hpp"

namespace faultline {
namespace {

using sim::Fidelity;
using testing::HasSubstr;

std::string four_ranks_with(const std::string& step, const std::string& rest = "duration: 3s") {
  return fmt::format(
      "{{cluster: {{nodes: 4, gpus_per_node: 1}}, workload: {{noise: {{jitter: 0%}}, step: [{}]}}, {}}}", step,
      rest);
}

std::string refusal_of(const std::string& step) {
  try {
    run_scenario(parse_scenario(four_ranks_with(step), "test.yaml"));
  } catch (const InputError& error) {
    return error.what();
  }
  return "it ran";
}

TEST(UnevenStep, ListedGroupsCostWhatTheSameNamedGroupsDo) {
  const Simulated named(
      "{duration: 1s, cluster: {nodes: 4, gpus_per_node: 1}, workload: {noise: {jitter: 0%}, parallelism: {tp: "
      "2}, "
      "step: [{op: all_reduce, size: 1GiB, group: dp}]}}",
      Fidelity::kFlow);
  const Simulated listed(
      four_ranks_with("{op: all_reduce, size: 1GiB, group: [0, 2]}, {op: all_reduce, size: 1GiB, group: [1, 3]}",
                      "duration: 1s"),
      Fidelity::kFlow);
  EXPECT_EQ(listed.steps.median, named.steps.median);
  EXPECT_EQ(listed.total(3).bytes_sent, named.total(3).bytes_sent);
}

TEST(UnevenStep, AnOpOfSomeRanksDelaysTheOthersOnlyThroughTheirNextCall) {
  for (const Fidelity fidelity : {Fidelity::kFlow, Fidelity::kStep}) {
    const Simulated run(
        four_ranks_with("{op: compute, time: 10ms}, {op: compute, time: 90ms, ranks: 0}, {op: barrier}"),
        fidelity);
    EXPECT_NEAR(run.step_seconds(), 0.1, 0.001);
    EXPECT_NEAR(ratio(run.reports[0].own_time, run.reports[1].own_time), 10, 0.5);
  }
}

TEST(UnevenStep, ReceivesBeforeSendsMakeAPipeline) {
  for (const Fidelity fidelity : {Fidelity::kFlow, Fidelity::kStep}) {
    const Simulated run(
        four_ranks_with(
            "{op: recv, size: 1KiB}, {op: compute, time: 25ms}, {op: send, size: 1KiB}, {op: barrier}"),
        fidelity);
    EXPECT_NEAR(run.step_seconds(), 0.1, 0.001);
  }
}

TEST(UnevenStep, EachMemberOfAnAllToAllSendsItsOwnSize) {
  const std::string step = "{op: all_to_all, size: 4GiB, ranks: 0}, {op: all_to_all, size: 1GiB, ranks: 1-3}";
  const Simulated flow(four_ranks_with(step), Fidelity::kFlow);
  const Simulated exact(four_ranks_with(step), Fidelity::kStep);
  const Simulated largest(four_ranks_with("{op: all_to_all, size: 4GiB}"), Fidelity::kStep);
  EXPECT_NEAR(flow.step_seconds() / exact.step_seconds(), 1, 0.03);
  EXPECT_NEAR(exact.step_seconds() / largest.step_seconds(), 1, 0.03);
  EXPECT_NEAR(static_cast<double>(exact.total(0).bytes_sent) / static_cast<double>(exact.total(1).bytes_sent), 4,
              0.2);
}

TEST(UnevenStep, FaultsAreFoundInIt) {
  for (const auto& [fault, fault_class] : {std::pair("stall", "H1"), {"crash", "H3"}, {"mismatch", "H2"}}) {
    Scenario scenario =
        load_scenario(SOURCE_DIR "/scenarios/real/uneven-ranks.yaml",
                      {fmt::format("faults=[{{kind: {}, rank: 2, at: 5s}}]", fault), "duration=40s",
                       "telemetry.profile=full", fmt::format("expect=[{{class: {}, ranks: [2]}}]", fault_class)});
    EXPECT_THAT(run_scenario(scenario).failures, testing::IsEmpty()) << fault;
  }
}

TEST(UnevenStep, OneThatWouldHangIsRefusedWithBothRanksNamed) {
  EXPECT_THAT(refusal_of("{op: compute, time: 1ms}, {op: all_reduce, size: 4B, ranks: 0-2}"),
              testing::AllOf(HasSubstr("rank 0 is in the all_reduce"), HasSubstr("rank 3 has ended its step")));
  EXPECT_THAT(refusal_of("{op: compute, time: 1ms}, {op: send, size: 8B, ranks: 0, to: 3}, {op: recv, size: 4B, "
                         "ranks: 3, from: 0}"),
              testing::AllOf(HasSubstr("rank 0 sends 8B"), HasSubstr("rank 3 receives 4B")));
  EXPECT_THAT(
      refusal_of("{op: compute, time: 1ms}, {op: send, size: 8B, ranks: 0-3}, {op: recv, size: 8B, ranks: 0-3}"),
      HasSubstr("would hang"));
  EXPECT_THAT(refusal_of("{op: barrier, group: [0, 1, 2]}"), HasSubstr("rank 3 has nothing to do"));
  EXPECT_THAT(refusal_of("{op: barrier, group: [0, 4]}"), HasSubstr("group"));
}

}  // namespace
}  // namespace faultline
