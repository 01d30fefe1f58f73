#include "faultline/runner/run/score/score.hpp"

#include <gmock/gmock.h>

#include "faultline/runner/run/score/expectations.hpp"

namespace faultline {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<Injected> throttle() {
  return {{.fault_class = FaultClass::kS1, .ranks = {5, 9}, .at = 10s, .first_effect = 12s}};
}
Diagnosis diagnosis_of(FaultClass fault_class, Ranks ranks, Duration at = 20s) {
  return {.fault_class = fault_class, .ranks = std::move(ranks), .first_at = at, .at = at};
}

std::vector<std::string> failures(const std::vector<Diagnosis>& diagnoses) {
  return unmet({{.fault_class = FaultClass::kS1, .ranks = {5, 9}, .within = 10s}}, diagnoses, throttle());
}

TEST(Expectations, HoldHoweverTheRanksAreGrouped) {
  EXPECT_THAT(failures({diagnosis_of(FaultClass::kS1, {5, 9})}), IsEmpty());
  EXPECT_THAT(failures({diagnosis_of(FaultClass::kS1, {5}), diagnosis_of(FaultClass::kS1, {9}, 22s)}), IsEmpty());
}

TEST(Expectations, FailOnAnythingMissingExtraOrLate) {
  EXPECT_THAT(failures({}), ElementsAre("expected S1 on ranks 5, 9, which was not diagnosed"));
  EXPECT_THAT(failures({diagnosis_of(FaultClass::kS1, {5})}),
              ElementsAre("expected S1 on ranks 5, 9, but the diagnosis leaves out rank 9"));
  EXPECT_THAT(failures({diagnosis_of(FaultClass::kS1, {4, 5, 9})}),
              ElementsAre("did not expect S1 on ranks 4, 5, 9"));
  EXPECT_THAT(failures({diagnosis_of(FaultClass::kS1, {5, 9}), diagnosis_of(FaultClass::kS1, {5})}),
              ElementsAre("did not expect S1 on rank 5"));
  EXPECT_THAT(failures({diagnosis_of(FaultClass::kS1, {5, 9}, 23s)}),
              ElementsAre("expected S1 on ranks 5, 9 within 10 s, but it took 11 s"));
  EXPECT_EQ(failures({diagnosis_of(FaultClass::kS3, {5, 9})}).size(), 2U);
  EXPECT_THAT(unmet({}, {diagnosis_of(FaultClass::kUndetermined, {})}, {}),
              ElementsAre("did not expect undetermined on no rank"));
}

TEST(Score, BothEndsAreRightOnlyIfTheDetectorSaysThatEitherFits) {
  const std::vector<Injected> drop{
      {.fault_class = FaultClass::kH3, .ranks = {5}, .first_effect = 0s, .peers = {3, 4}}};
  Diagnosis both = diagnosis_of(FaultClass::kH3, {4, 5});
  EXPECT_EQ(score({both}, drop).verdicts[0].kind, Verdict::Kind::kWrong);
  both.is_ambiguous = true;
  EXPECT_EQ(score({both}, drop).verdicts[0].kind, Verdict::Kind::kRight);
  both.ranks = {3, 4, 5};
  EXPECT_EQ(score({both}, drop).verdicts[0].kind, Verdict::Kind::kWrong);
  both.ranks = {5, 6};
  EXPECT_THAT(score({both}, drop).verdicts[0].flaws, ElementsAre(Flaw::kHedged));
}

TEST(Score, AFaultThatIsSeenBeforeTheJobMeetsItTakesNoTime) {
  const Verdict verdict = score({diagnosis_of(FaultClass::kS1, {5, 9}, 11s)}, throttle()).verdicts[0];
  EXPECT_EQ(verdict.kind, Verdict::Kind::kRight);
  EXPECT_EQ(verdict.latency, 0s);
}

TEST(Score, ADiagnosisMustLastAsLongAsItsFaultCanBeSeen) {
  std::vector<Injected> faults = throttle();
  faults[0].end = 100s;
  RunFacts run{.end = 300s};
  const auto flaws_if_cleared_at = [&](std::optional<Duration> time) {
    Diagnosis diagnosis = diagnosis_of(FaultClass::kS1, {5, 9});
    diagnosis.cleared_at = time;
    return score({diagnosis}, faults, run).verdicts[0].flaws;
  };
  EXPECT_THAT(flaws_if_cleared_at(60s), ElementsAre(Flaw::kClearedEarly));
  EXPECT_THAT(flaws_if_cleared_at(130s), IsEmpty());
  EXPECT_THAT(flaws_if_cleared_at(140s), ElementsAre(Flaw::kClearedLate));
  EXPECT_THAT(flaws_if_cleared_at(std::nullopt), ElementsAre(Flaw::kClearedLate));
  run.recoveries = {50s};
  EXPECT_THAT(flaws_if_cleared_at(60s), IsEmpty());
  run.recoveries = {};
  faults.push_back({.fault_class = FaultClass::kH1, .ranks = {2}, .at = 50s, .first_effect = 50s});
  EXPECT_THAT(flaws_if_cleared_at(60s), IsEmpty());
}

TEST(Score, EachLongOutageOfAFlapMayBeCalledAHang) {
  std::vector<Injected> flap{
      {.fault_class = FaultClass::kS2, .ranks = {5}, .first_effect = 0s, .period = 60s, .down = 25s}};
  std::vector<Diagnosis> outages{diagnosis_of(FaultClass::kH3, {5}, 16s), diagnosis_of(FaultClass::kH3, {5}, 76s),
                                 diagnosis_of(FaultClass::kH3, {5}, 160s)};
  outages[0].cleared_at = 26s;
  outages[1].cleared_at = 86s;
  const Score result = score(outages, flap);
  EXPECT_THAT(result.missed, IsEmpty());
  EXPECT_EQ(result.verdicts[0].kind, Verdict::Kind::kRight);
  EXPECT_EQ(result.verdicts[1].kind, Verdict::Kind::kRight);
  EXPECT_EQ(result.verdicts[2].kind, Verdict::Kind::kWrong) << "the link was up then";
  flap[0].down = 500ms;
  EXPECT_EQ(score({diagnosis_of(FaultClass::kH3, {5}, 1s)}, flap).missed.size(), 1U);
}

TEST(Score, TellsRightFromWrongVagueAndFalse) {
  const Score result = score({diagnosis_of(FaultClass::kH1, {1}, 5s), diagnosis_of(FaultClass::kS1, {5}),
                              diagnosis_of(FaultClass::kS2, {9}), diagnosis_of(FaultClass::kUndetermined, {})},
                             throttle());
  std::vector<Verdict::Kind> kinds(result.verdicts.size());
  std::ranges::transform(result.verdicts, kinds.begin(), &Verdict::kind);
  EXPECT_THAT(kinds, ElementsAre(Verdict::Kind::kWrong, Verdict::Kind::kRight, Verdict::Kind::kWrong,
                                 Verdict::Kind::kVague));
  EXPECT_EQ(result.verdicts[0].latency, std::nullopt);
  EXPECT_EQ(result.verdicts[1].latency, 8s);
  EXPECT_EQ(result.missed.at(0).ranks, Ranks{9});
}

}  // namespace
}  // namespace faultline
