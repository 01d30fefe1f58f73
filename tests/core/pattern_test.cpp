#include <gtest/gtest.h>

#include "faultline/core/telemetry/codec.hpp"
#include "faultline/core/telemetry/pattern_learner.hpp"
#include "property.hpp"

namespace faultline {
namespace {

/// Returns how many of the calls were departures.
int run_steps(PatternLearner& learner, const std::vector<int>& step, int times, bool is_excused = false) {
  int departures = 0;
  for (int i = 0; i < times; ++i) {
    for (const int kind : step)
      departures += learner.note_calls(kind, {}, is_excused) == Novelty::kDeparture ? 1 : 0;
    learner.note_step_end();
  }
  return departures;
}

TEST(PatternLearner, AnySkippedCallLeavesWhatItsPeersKnow) {
  EXPECT_TRUE(always([] {
    const auto step = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 4)));
    std::vector<int> shorter = step;
    shorter.erase(shorter.begin() + *rc::gen::inRange<std::ptrdiff_t>(0, std::ssize(step)));
    PatternLearner steady(0);
    run_steps(steady, step, 12);
    PatternLearner skipper = steady;
    const int at_once = run_steps(skipper, shorter, 1);
    RC_ASSERT(at_once + run_steps(skipper, step, 1) > 0);
    RC_ASSERT(run_steps(steady, step, 2) == 0);
    RC_ASSERT(skipper.pattern().known != steady.pattern().known);
  }));
}

TEST(PatternLearner, NothingIsNewInStepsLikeTheFirst) {
  EXPECT_TRUE(always([] {
    const auto step = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 4)));
    PatternLearner told(0);
    run_steps(told, step, 1);
    const std::uint64_t known = told.pattern().known;
    RC_ASSERT(run_steps(told, step, 3) == 0);
    RC_ASSERT(told.pattern().known == known);
  }));
}

TEST(PatternLearner, ASkippedOnlyCallIsADeparture) {
  PatternLearner learner(0);
  EXPECT_EQ(run_steps(learner, {1}, 10), 0);
  EXPECT_EQ(run_steps(learner, {}, 1), 0);
  const std::uint64_t known = learner.pattern().known;
  EXPECT_EQ(run_steps(learner, {1}, 1), 1);
  EXPECT_EQ(learner.pattern().departed_at, 11);
  EXPECT_EQ(learner.pattern().known_before, known);
}

TEST(PatternLearner, ARunThatGrowsTooLongDepartsAtOnce) {
  PatternLearner learner(0);
  run_steps(learner, {2, 1, 1}, 10);
  EXPECT_EQ(learner.note_calls(1, {}, false), Novelty::kDeparture);
}

TEST(PatternLearner, ASkippedOptimizerStepIsNone) {
  PatternLearner learner(0);
  run_steps(learner, {1, 1, 2}, 10);
  EXPECT_EQ(run_steps(learner, {1, 1, 2, 1, 1, 2}, 1), 0);
  EXPECT_EQ(run_steps(learner, {1, 1, 2}, 2), 0);
}

TEST(PatternLearner, LearnsAnEvaluationOnceAndExcusesOneInAPhase) {
  PatternLearner learner(0);
  run_steps(learner, {1, 2}, 10);
  EXPECT_EQ(run_steps(learner, {3, 3, 1, 2}, 1), 1);
  EXPECT_EQ(run_steps(learner, {1, 2}, 10), 0);
  EXPECT_EQ(run_steps(learner, {3, 3, 1, 2}, 1), 0);
  EXPECT_EQ(run_steps(learner, {1, 2}, 10), 0);
  EXPECT_EQ(run_steps(learner, {4, 1, 2}, 1, true), 0);
}

TEST(PatternLearner, PatternsAreStoredAfterAllOtherFields) {
  Report report;
  Words plain;
  encode(report, plain);
  report.patterns.push_back({.calls = 5, .known = 9, .departed_at = 3});
  Words extended;
  encode(report, extended);
  EXPECT_TRUE(std::equal(plain.begin(), plain.end(), extended.begin()));
  Report read;
  decode_unchecked(extended, read);
  EXPECT_EQ(read, report);
  decode_unchecked(plain, read);
  EXPECT_TRUE(read.patterns.empty());
}

}  // namespace
}  // namespace faultline
