#include "faultline/runner/drill/drill.hpp"

#include <utility>

#include <fmt/core.h>

#include "faultline/runner/drill/advice.hpp"

namespace faultline {
namespace {

using real::JobCourse;

// The most ranks that a scenario may name before the job has shown how many it has.
constexpr int kRanksOfUnknownJob = 1024;

// To notice a fault. A job gets its own start-up and pauses on top.
constexpr Duration kPatience = 60s;

// A job that goes on making steps is given up once it has taken so many times as long as without a fault.
constexpr int kLongestRun = 5;

constexpr std::size_t kMostOutput = 16 << 20;
constexpr std::uint64_t kFewestSteps = 8;

std::string cause_in(const std::string& output) {
  constexpr std::size_t kShown = 1500;
  if (const std::string error = last_error_in(output); !error.empty()) return '.' + error;
  const std::string tail =
      output.size() <= kShown ? output : output.substr(output.find('\n', output.size() - kShown) + 1);
  return tail.empty() ? "" : ". Its output ends:\n" + tail.substr(0, tail.find_last_not_of('\n') + 1);
}

class Drill {
 public:
  explicit Drill(const DrillOptions& options)
      : options_(options), scenario_(options.scenario_for(kRanksOfUnknownJob)) {}

  DrillResult run() {
    std::vector<std::string_view> names;
    names.reserve(options_.only.size());
    for (const std::string& name : options_.only)
      names.push_back(kDrillCases[index_of_name(name, kDrillCases, "case")]);
    const bool runs_all = names.empty() && scenario_.faults.empty();
    result_.command = scenario_.command.value().words;
    run_reference();
    scenario_ = options_.scenario_for(static_cast<int>(reference().ranks.size()));
    if (scenario_.cluster.ranks() != std::ssize(reference().ranks))
      throw InputError(fmt::format("the job has {} ranks, but the scenario's cluster has {}; remove 'cluster'",
                                   reference().ranks.size(), scenario_.cluster.ranks()));
    set_limits();
    options_.on_end(result_);
    for (const std::string_view name : kDrillCases) {
      if (runs_all || std::ranges::count(names, name) > 0) run_case(plan_case(name, reference(), result_.steps));
    }
    if (!scenario_.faults.empty()) run_case({scenario_.name, scenario_.faults});
    if (result_.is_deterministic == false)
      result_.warnings.emplace_back(
          "the script gives other weights in each run, so its weights are not judged; seed its model and its data "
          "to have them judged");
    return std::move(result_);
  }

 private:
  const JobCourse& reference() const { return result_.reference.result.script.course.value(); }

  DrillRun run_once(std::vector<Fault> faults,
                    const std::function<bool(const JobCourse&, Duration)>& is_over) const {
    Scenario scenario{.name = scenario_.name,
                      .seed = scenario_.seed,
                      .duration = 1000h,
                      .cluster = scenario_.cluster,
                      .telemetry = scenario_.telemetry,
                      .faults = std::move(faults),
                      .detectors = scenario_.detectors,
                      .command = scenario_.command};
    DrillRun run;
    std::uint64_t shown = 0;
    const auto look = [&](const JobCourse& course, Duration now) {
      if (std::exchange(shown, course.steps) != course.steps) options_.on_progress(course.steps);
      return is_over(course, now);
    };
    const auto keep = [&](std::string_view text) {
      run.output += text;
      if (run.output.size() > 2 * kMostOutput) run.output.erase(0, run.output.size() - kMostOutput);
    };
    try {
      run.result = run_scenario(
          scenario, {.script = {.attachment = Attachment{.listen = options_.listen, .has_scenario = true},
                                .drill = DrillControl{look, options_.folder},
                                .on_job_output = keep}});
    } catch (const JobNeverJoined& ending) {
      if (ending.exit_status == 0 || ending.is_interrupted) throw;
      throw BackendError(fmt::format("the command ended with status {} before the job had begun{}",
                                     ending.exit_status, cause_in(run.output)));
    }
    return run;
  }

  void run_reference() {
    options_.on_start("without a fault", 0);
    const Duration limit = scenario_.duration;
    result_.reference = run_once({}, [&](const JobCourse& course, Duration now) {
      return now - (course.progress.empty() ? course.joined_at.value_or(now) : course.progress.front().at) > limit;
    });
    const RunResult& run = result_.reference.result;
    if (run.interrupted) throw BackendError("interrupted in the run without a fault");
    if (run.script.ended_with.value_or(0) != 0)
      throw BackendError(fmt::format("without any fault, the job ended with status {}{}", *run.script.ended_with,
                                     cause_in(result_.reference.output)));
    if (reference().steps < kFewestSteps) {
      const std::string made = reference().steps == 0
                                   ? "no step of a torch.optim optimizer (a compiled step is not seen)"
                                   : fmt::format("only {} steps", reference().steps);
      throw InputError(fmt::format("the job made {}{}, and a drill needs {}; {}", made,
                                   run.script.ended_with ? "" : " in " + approximately(limit), kFewestSteps,
                                   run.script.ended_with
                                       ? "if it found an old checkpoint, have it keep those in {dir}"
                                       : "if it is slow to start, give it longer, as in --set duration=10min"));
    }
    if (!reference().has_finite_weights)
      throw InputError("without any fault, the job's weights cease to be finite; mend that first");
    if (std::ranges::any_of(reference().interruptions,
                            [](const auto& each) { return each.resumed_at.has_value(); }))
      result_.warnings.emplace_back(
          "without any fault, the job was started again or went back to an earlier step, and that counts in each "
          "case too");
  }

  void set_limits() {
    const RunResult& run = result_.reference.result;
    result_.steps = run.script.ended_with ? reference().steps : steps_to_drill(reference());
    if (!run.script.ended_with)
      result_.warnings.push_back(
          fmt::format("the job did not end within {}, so each case follows its first {} steps; --set "
                      "duration=10min would wait longer",
                      approximately(scenario_.duration), result_.steps));
    expectation_ = scenario_.expect_job.value_or(JobExpectation{});
    expectation_.survives = expectation_.survives.value_or(true);
    const Duration start_up = reference().progress.front().at - reference().launched_at;
    const Duration pause = std::max(reference().longest_pause, run.duration - reference().progress.back().at);
    result_.patience = expectation_.resumes_within.value_or(kPatience + start_up) + start_up + pause;
    result_.patience = std::chrono::ceil<std::chrono::seconds>(result_.patience);
    expectation_.same_weights = expectation_.same_weights.value_or(true);
  }

  void run_case(const DrillCase& planned) {
    if (!result_.is_complete) return;
    CaseScore score{.name = planned.name, .why = planned.why_not};
    if (!planned.faults.empty()) score.run = try_faults(planned);
    if (!result_.is_complete) return;
    if (score.run) {
      RunResult& run = score.run->result;
      run.fate = fate_of(run, run.injected, &result_.reference.result);
      require_fresh_start(run, result_.reference.result);
      result_.is_deterministic = result_.is_deterministic.value_or(true) && run.fate.weights->is_repeatable;
    }
    result_.cases.push_back(std::move(score));
    // A later case may be the first to show that the script is not deterministic.
    for (CaseScore& each : result_.cases) {
      if (each.run) judge(each, result_, expectation_);
    }
    options_.on_end(result_);
  }

  std::optional<DrillRun> try_faults(const DrillCase& planned) try {
    options_.on_start(planned.name, result_.steps);
    Duration patience = result_.patience;
    for (const Fault& fault : planned.faults) {
      if (!is_slowness(fault.kind->fault_class)) patience += fault.lasts.value_or(0s);
    }
    const RunResult& undisturbed = result_.reference.result;
    const Duration longest = kLongestRun * (undisturbed.duration - reference().launched_at) + 2 * patience;
    bool is_given_up = false;
    DrillRun run = run_once(planned.faults, [&](const JobCourse& course, Duration now) {
      const Duration alive_at = course.progress.empty() ? course.launched_at : course.progress.back().at;
      is_given_up = now - alive_at > patience || now - course.launched_at > longest;
      return is_given_up ||
             (!undisturbed.script.ended_with && course.steps >= result_.steps && !course.is_interrupted());
    });
    result_.is_complete = !run.result.interrupted;
    run.result.backend_failure = is_given_up ? "the drill gave up on it" : "";
    return run;
  } catch (const JobNeverJoined& ending) {
    if (!ending.is_interrupted) throw;
    result_.is_complete = false;
    return std::nullopt;
  }

  const DrillOptions& options_;
  Scenario scenario_;
  JobExpectation expectation_;
  DrillResult result_;
};

}  // namespace

DrillResult drill(const DrillOptions& options) { return Drill(options).run(); }

}  // namespace faultline
