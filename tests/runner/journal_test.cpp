#include "faultline/real/torch/journal.hpp"

#include <bit>

#include <gtest/gtest.h>

#include "faultline/runner/run/score/weights.hpp"
#include "property.hpp"

namespace faultline {
namespace {

using real::Frame;
using real::Journal;

class JournalOfJob : public testing::Test {
 protected:
  void step(Journal::Process& process, std::uint64_t before, std::uint64_t after, double value = 0) {
    Words words{0, before, 0, after, 0, 0};
    words.resize(14, std::bit_cast<std::uint64_t>(value));
    journal.take(process, {Frame::Kind::kStepEnd, words}, now += 1s);
  }

  /// A rank's weights after step n are its `first` plus n.
  void train(Journal::Process& process, std::uint64_t from, std::uint64_t to, std::uint64_t first = 1000) {
    for (; from < to; ++from) step(process, first + from, first + from + 1);
  }

  void tell(Journal::Process& process, Frame::Kind kind, std::uint64_t word = 0) {
    journal.take(process, {kind, {word}}, now);
  }
  const real::JobCourse& course() const { return journal.course(); }

  Journal journal{0s};
  Duration now{};
};

TEST_F(JournalOfJob, CountsTheLostStepsOfAnyRestartsOfAShardedJob) {
  EXPECT_TRUE(always([&] {
    journal = Journal(0s);
    const int ranks = any_between(1, 4);
    std::uint64_t done = 0;
    std::vector<std::uint64_t> lost;
    for (int attempts = any_between(1, 5); attempts > 0; --attempts) {
      const std::uint64_t from = any_between(0, static_cast<int>(done));
      if (done > 0) lost.push_back(done - from);
      done = from + any_between(1, 20);
      std::vector<Journal::Process> processes(ranks);
      for (Rank rank = 0; rank < ranks; ++rank) processes[rank] = journal.start(rank, now);
      for (std::uint64_t next = from; next < done; ++next) {
        for (Journal::Process& each : processes) train(each, next, next + 1, 1000 * (each.rank + 1ULL));
      }
      for (const Journal::Process& each : processes) journal.end(each, now);
    }
    std::vector<std::uint64_t> counted;
    for (const auto& each : course().interruptions) {
      if (each.resumed_at) counted.push_back(each.steps_lost());
    }
    RC_ASSERT(counted == lost);
    RC_ASSERT(course().steps == done);
  }));
}

TEST_F(JournalOfJob, TellsUnseededWeightsFromLoadedOnesThatNeverWere) {
  for (const bool loads : {false, true}) {
    journal = Journal(0s);
    Journal::Process process = journal.start(0, now);
    train(process, 0, 9);
    journal.end(process, now);
    process = journal.start(0, now);
    if (loads) tell(process, Frame::Kind::kActivity, static_cast<std::uint64_t>(Activity::kLoad));
    train(process, 0, 1, 5000);
    EXPECT_EQ(course().interruptions.at(0).to, loads ? std::nullopt : std::optional<std::uint64_t>(0));
  }
}

TEST_F(JournalOfJob, GoesBackToTheBeginningPastAStepThatChangedNothing) {
  Journal::Process process = journal.start(0, now);
  step(process, 1001, 1001);
  train(process, 1, 6);
  journal.end(process, now);
  process = journal.start(0, now);
  step(process, 1001, 1001);
  EXPECT_EQ(course().interruptions.at(0).steps_lost(), 6U);
}

TEST_F(JournalOfJob, AReplicaThatHealsFromItsPeersIsOneRecoveryWithoutLoss) {
  Journal::Process survivor = journal.start(0, now);
  Journal::Process victim = journal.start(1, now);
  tell(survivor, Frame::Kind::kJoined, 2);
  for (std::uint64_t done = 0; done < 5; ++done) train(survivor, done, done + 1), train(victim, done, done + 1);
  journal.end(victim, now);
  tell(survivor, Frame::Kind::kJoined, 1);
  train(survivor, 5, 20);
  victim = journal.start(1, now);
  tell(survivor, Frame::Kind::kJoined, 2);
  train(victim, 20, 21);
  ASSERT_EQ(course().interruptions.size(), 1U);
  EXPECT_EQ(
      std::tuple(course().interruptions[0].steps_lost(), course().interruptions[0].has_shrunk, course().steps),
      std::tuple(0U, true, 21U));
}

TEST_F(JournalOfJob, TellsRoundingFromOtherTraining) {
  const auto course_with = [&](const std::function<double(int)>& error) {
    journal = Journal(0s);
    Journal::Process process = journal.start(0, now);
    const auto weights = [&](int done) { return done + (error(done) == 0 ? 0 : 500); };
    for (int done = 1; done <= 60; ++done) step(process, weights(done - 1), weights(done), done + error(done));
    return course();
  };
  const real::JobCourse sound = course_with([](int) { return 0; });
  const auto rounding = [](int done) { return done > 20 ? 1e-6 * std::pow(1.3, done - 20) : 0; };
  const auto parted_in = [&](const std::function<double(int)>& error) {
    return compare_weights(course_with(error), sound, 0s).parted_in;
  };
  EXPECT_EQ(parted_in(rounding), std::nullopt);
  EXPECT_EQ(parted_in([](int done) { return done > 20 ? 0.01 : 0; }), 21U);
  EXPECT_EQ(parted_in([&](int done) { return rounding(done) + (done >= 30 ? 0.5 : 0); }), 30U);
  EXPECT_FALSE(compare_weights(course_with(rounding), sound, kNever).is_repeatable);
}

}  // namespace
}  // namespace faultline
