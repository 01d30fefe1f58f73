#include "faultline/runner/run/run.hpp"

#include "faultline/runner/estimate/estimate.hpp"
#include "faultline/runner/run/fault_times.hpp"
#include "faultline/runner/run/score/expectations.hpp"

namespace faultline {
namespace {

std::vector<Ranks> suspects_of(const RunResult& result) {
  std::vector<Ranks> suspects(result.injected.size());
  std::ranges::transform(result.injected, suspects.begin(), &Injected::ranks);
  if (result.detectors.empty()) return suspects;
  for (const Diagnosis& diagnosis : result.detectors.front().diagnoses) suspects.push_back(diagnosis.ranks);
  return suspects;
}

RunCourse course_of(const RunResult& run, const Scenario& scenario) {
  RunCourse course{run.duration, run.ranks, run.recoveries.value_or(std::vector<Recovery>{})};
  for (const Injected& fault : run.injected) {
    const bool is_kept = run.script.course ? run.fate.has_same_weights == false : fault.end >= kNever;
    if (fault.fault_class == FaultClass::kC1 && is_kept)
      course.spoiled_at = std::min(course.spoiled_at, fault.first_effect.value_or(kNever));
  }
  if (!run.script.course || run.script.course->progress.empty()) return course;
  const std::vector<real::JobCourse::Progress>& progress = run.script.course->progress;
  const auto spoiled = std::ranges::upper_bound(progress, course.spoiled_at, {}, &real::JobCourse::Progress::at);
  course.counted = {progress.front().at, spoiled == progress.begin() ? 0 : std::prev(spoiled)->steps - 1};
  if (run.script.ended_with && run.fate.survived) course.duration = progress.back().at;
  if (run.script.ended_with && !run.fate.survived && run.is_scored) course.duration = scenario.duration;
  if (const std::size_t middle = progress.size() / 2; middle > 0)
    course.estimate_healthy_step = [step = progress[middle].at - progress[middle - 1].at] { return step; };
  return course;
}

RunOutcome run_undisturbed(Scenario scenario, const RunOptions& options) {
  scenario.faults.clear();
  scenario.expect.reset();
  scenario.expect_job.reset();
  scenario.recovery.reset();
  const RunResult result = run_scenario(
      scenario,
      {.backend = options.backend, .on_progress = options.on_progress, .script = {options.script.attachment}});
  if (result.interrupted) throw BackendError("interrupted in the run without faults");
  if (!result.backend_failure.empty()) throw BackendError(result.backend_failure);
  return static_cast<const RunOutcome&>(result);
}

}  // namespace

Observers::Observers(const Scenario& scenario, const RunOptions& options)
    : scenario_(scenario),
      options_(options),
      link_peers_(scenario),
      fanout_({scenario.detectors, scenario.telemetry, options.record_to, options.on_progress,
               options.keeps_timeline ? &timeline_recorder_ : nullptr, &link_peers_, options.outlives_detectors,
               options.on_warning}) {}

RunResult Observers::result(RunOutcome outcome, const std::vector<Injected>* injected,
                            const RunOutcome* undisturbed) const {
  RunResult result{std::move(outcome)};
  const BackendKind& kind = backend_kind(scenario_, options_);
  result.scenario = scenario_.name;
  result.backend = kind.name;
  result.seed = scenario_.seed;
  result.recording_failure = fanout_.recording_failure();
  result.is_scored = injected != nullptr;
  result.is_judged = scenario_.expect.has_value();
  if (result.is_scored) result.injected = *injected;
  for (Injected& fault : result.injected) fault.peers = link_peers_.of(fault);
  result.fate = fate_of(result, result.injected, undisturbed);
  RunCourse course = course_of(result, scenario_);
  if (options_.estimates_damage && kind.is_simulated)
    course.estimate_healthy_step = [&] { return estimate_job(scenario_).step; };
  result.damage = damage_of(result.steps, result.injected, course);
  RunFacts facts{result.duration, result.steps.median.value_or(0s), scenario_.telemetry.period};
  for (const Recovery& recovery : course.recoveries) facts.recoveries.push_back(recovery.at);
  for (std::size_t i = 0; i < scenario_.detectors.size(); ++i) {
    const std::vector<Diagnosis> diagnoses = fanout_.diagnoses(i);
    result.detectors.push_back({scenario_.detectors[i].name, diagnoses,
                                result.is_scored ? score(diagnoses, result.injected, facts) : Score{},
                                fanout_.failure(i), fanout_.insights(i)});
  }
  if (scenario_.expect)
    result.failures = unmet(*scenario_.expect, result.detectors.front().diagnoses, result.injected);
  if (scenario_.expect_job) {
    result.job_failures = unmet(*scenario_.expect_job, result.fate);
    if (!result.injected.empty() && first_effect_of(result.injected) == kNever)
      result.job_failures->emplace_back("expected the job to meet a fault, but it met none");
    std::ranges::copy(*result.job_failures, std::back_inserter(result.failures));
    if (undisturbed != nullptr && !result.fate.has_same_weights && result.fate.survived)
      result.warnings.emplace_back(
          "the weights are not judged, as the script has no optimizer or gives other weights in each run");
  }
  if (result.interrupted && kind.is_simulated)
    result.failures.insert(result.failures.begin(),
                           "the run was interrupted after " + approximately(result.duration));
  if (options_.keeps_timeline) result.timeline = timeline_recorder_.so_far(result.duration, suspects_of(result));
  return result;
}

void require_fresh_start(const RunResult& second, const RunOutcome& first) {
  const bool had_nothing_to_do = second.script.ended_with == 0 && second.steps.completed == 0 &&
                                 first.steps.completed > 0 && first_effect_of(second.injected) == kNever;
  if (had_nothing_to_do || (second.fate.weights && second.fate.weights->starts_midway))
    throw InputError(
        "the job has gone on from a checkpoint of the run before; have it keep its checkpoints in {dir}, or in "
        "$FAULTLINE_RUN_DIR, which is empty in each run");
}

RunResult run_scenario(const Scenario& scenario, const RunOptions& options, Backend& backend) {
  const BackendKind& kind = backend_kind(scenario, options);
  std::optional<RunOutcome> undisturbed;
  if (kind.name.starts_with("torch") && scenario.expect_job && scenario.expect_job->same_weights == true) {
    if (options.script.on_notice)
      options.script.on_notice("the job runs without its faults first, for the weights");
    undisturbed = run_undisturbed(scenario, options);
  }
  Observers observers(scenario, options);
  Timeline timeline(kind.is_simulated ? timed_faults(scenario, options.fidelity) : scenario.faults,
                    scenario.cluster, scenario.seed);
  RunOutcome outcome = backend.run(timeline, observers.fanout());
  observers.fanout().end_epoch();
  const bool is_only_watched = options.script.attachment && !options.script.attachment->has_scenario;
  RunResult result = observers.result(std::move(outcome), is_only_watched ? nullptr : &timeline.injected(),
                                      undisturbed ? &*undisturbed : nullptr);
  if (undisturbed) require_fresh_start(result, *undisturbed);
  return result;
}

RunResult run_scenario(const Scenario& scenario, const RunOptions& options) {
  return run_scenario(scenario, options, *backend_kind(scenario, options).make(scenario, options));
}

}  // namespace faultline
