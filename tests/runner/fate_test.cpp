// Faults in a job's own time, and what becomes of the job, in the simulator.
#include <gmock/gmock.h>

#include "faultline/config/load.hpp"
#include "faultline/core/files.hpp"
#include "faultline/runner/run/run.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Steps take a second, and every tenth is followed by a checkpoint.
Scenario job_that(const std::vector<std::string>& overrides) {
  return parse_scenario(
      R"({duration: 3min, cluster: {nodes: 4, gpus_per_node: 1}, detectors: [faultline], recovery: {restart_time: 20s},
      workload: {checkpoint: {every: 10s, takes: 2s}, step: [{op: compute, time: 1s}, {op: all_reduce, size: 1MiB}]}})",
      "job.yaml", overrides);
}

std::vector<std::uint64_t> steps_lost_to(const std::string& faults) {
  std::vector<std::uint64_t> lost;
  for (const Recovery& recovery :
       run_scenario(job_that({"faults=[" + faults + "]"})).recoveries.value_or(std::vector<Recovery>{}))
    lost.push_back(recovery.steps_lost);
  return lost;
}

TEST(Fate, AFaultBeginsAtItsStepAlsoAfterTheJobHasGoneBack) {
  EXPECT_THAT(steps_lost_to("{kind: crash, rank: 1, step: 44}, {kind: out_of_memory, rank: 2, step: 27}"),
              ElementsAre(7, 4));
  EXPECT_THAT(steps_lost_to("{kind: crash, rank: 1, step: 4000}"), ElementsAre());
}

TEST(Fate, ACheckpointThatIsTornOrFindsTheDiskFullIsNotGoneBackTo) {
  EXPECT_THAT(steps_lost_to("{kind: crash, rank: 1, step: 30}"), ElementsAre(0));
  EXPECT_THAT(steps_lost_to("{kind: crash, rank: 1, at: 25s, during: checkpoint}"), ElementsAre(10));
  EXPECT_THAT(steps_lost_to("{kind: disk_full, step: 15, for: 10s}, {kind: crash, rank: 1, step: 23}"),
              ElementsAre(13));
}

TEST(Fate, ExpectJobJudgesTheJobItself) {
  const auto failures = [](const std::string& expectation, const std::string& recovery) {
    return run_scenario(job_that({"faults=[{kind: crash, rank: 1, step: 27}]", "expect_job=" + expectation,
                                  "recovery=" + recovery}))
        .failures;
  };
  EXPECT_THAT(failures("{survives: true, resumes_within: 40s, steps_lost_at_most: 7, same_weights: true}",
                       "{restart_time: 20s}"),
              ElementsAre());
  EXPECT_THAT(failures("{resumes_within: 15s, steps_lost_at_most: 6}", "{restart_time: 20s}"),
              ElementsAre(HasSubstr("within 15 s"), HasSubstr("lost 7")));
  EXPECT_THAT(failures("{same_weights: true}", "{policy: drop_replica}"), ElementsAre(HasSubstr("they differ")));
  EXPECT_THAT(failures("{survives: true}", ""), ElementsAre(HasSubstr("did not")));
  EXPECT_THAT(failures("{survives: false}", "{restart_time: 20s}"), ElementsAre(HasSubstr("to die")));
}

TEST(Fate, AJobThatMeetsNoFaultHasShownNothing) {
  EXPECT_THAT(
      run_scenario(job_that({"faults=[{kind: crash, rank: 1, step: 4000}]", "expect_job={survives: true}"}))
          .failures,
      ElementsAre(HasSubstr("met none")));
}

TEST(Fate, ANanNeedsACheckpointAndIsNoProgressWithoutOne) {
  const std::string nan = "faults=[{kind: corrupt, rank: 2, step: 28}]";
  const RunResult mended = run_scenario(job_that({nan, "recovery.policy=replace"}));
  EXPECT_EQ(mended.recoveries.value().at(0).policy, "restart");
  EXPECT_EQ(mended.recoveries->front().steps_lost, 10U) << "the checkpoint of step 30 is spoiled";
  EXPECT_EQ(mended.fate.has_same_weights, true);
  const RunResult spoiled = run_scenario(job_that({nan, "recovery="}));
  EXPECT_EQ(spoiled.fate.has_same_weights, false);
  EXPECT_LT(spoiled.damage.goodput, 0.2);
}

TEST(Fate, AStudyTakesItsTimesFromADrill) {
  const ScratchFolder folder;
  const std::string path = folder / "result.json";
  const auto study_with = [&](const std::string& stall) {
    replace_file(
        path,
        R"({"cases": [{"name": "crash", "survived": true, "noticed_s": 1, "recovery_s": 41, "restarted": true}, {"name": "stall", )" +
            stall + "}]}");
    return job_that({"recovery=", "study={recovery: {drill: " + path + "}}"}).study.value().recovery;
  };
  const RecoverySettings watched = study_with(R"("survived": true, "noticed_s": 300, "recovery_s": 360)");
  EXPECT_EQ(
      std::tuple(watched.restart_time, watched.drill.value().crash, watched.drill->hang, watched.drill->dead_link),
      std::tuple(50s, 1s, 300s, 300s));
  EXPECT_EQ(study_with(R"("survived": false)").drill.value().hang, std::nullopt);
  EXPECT_THROW(study_with("]"), InputError);
}

}  // namespace
}  // namespace faultline
