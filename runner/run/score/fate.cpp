#include "faultline/runner/run/score/fate.hpp"

#include <utility>

#include <fmt/core.h>

namespace faultline {
namespace {

// Steps that were under way, or that a handler of SIGTERM waits for, are no sign of life.
constexpr std::ptrdiff_t kStepsOfLife = 3;

// A job has stopped if it has been without a step for so many of its longest pauses, and for this long.
constexpr int kPausesOfAStop = 3;
constexpr Duration kShortestStop = 5s;

// An undisturbed run may be a little longer, as it skips no step.
constexpr double kShareOfAWholeJob = 0.9;

bool stops_job(const Injected& fault) {
  return fault.first_effect && fault.fault_class <= FaultClass::kH3 && fault.component != Component::kStorage;
}

class FateFinder {
 public:
  FateFinder(const RunOutcome& run, const std::vector<Injected>& injected) : run_(run), injected_(injected) {
    if (run.script.course)
      std::ranges::transform(run.script.course->progress, std::back_inserter(step_ends_),
                             &real::JobCourse::Progress::at);
    if (step_ends_.empty()) std::ranges::transform(run.steps.log, std::back_inserter(step_ends_), &Step::end);
  }

  bool has_survived() const {
    if (run_.script.ended_with.value_or(0) != 0 || !run_.backend_failure.empty()) return false;
    const auto has_stopped_it = [&](const Injected& fault) {
      const bool has_recovered = std::ranges::any_of(
          recoveries_, [&](const Recovery& each) { return each.resumed_at >= fault.first_effect; });
      return stops_job(fault) && !has_recovered && steps_after(*fault.first_effect) < kStepsOfLife &&
             steps_after(fault.end) == 0;
    };
    return std::ranges::none_of(injected_, has_stopped_it) && (run_.script.ended_with || still_trains());
  }

  std::optional<Duration> resumed_after(const Injected& fault) const {
    if (!fault.first_effect) return std::nullopt;
    const Duration effect = *fault.first_effect;
    Duration next_fault = kNever;
    for (const Injected& other : injected_) {
      if (other.first_effect > effect) next_fault = std::min(next_fault, *other.first_effect);
    }
    std::optional<Duration> resumed_at;
    for (const Recovery& each : recoveries_) {
      if (each.resumed_at >= effect && each.at < next_fault && each.policy != "rejoin")
        resumed_at = each.resumed_at;
    }
    if (!resumed_at && stops_job(fault)) resumed_at = end_of_pause_at(effect);
    return resumed_at ? std::optional(*resumed_at - effect) : std::nullopt;
  }

 private:
  std::ptrdiff_t steps_after(Duration time) const {
    return step_ends_.end() - std::ranges::upper_bound(step_ends_, time);
  }

  /// For a fault that passed by itself.
  std::optional<Duration> end_of_pause_at(Duration time) const {
    std::optional<Duration> end;
    Duration longest{};
    for (const Duration each :
         std::span(step_ends_).last(steps_after(time)).first(std::min(steps_after(time), kStepsOfLife))) {
      if (each - time > longest) longest = each - time, end = each;
      time = each;
    }
    return end;
  }

  bool still_trains() const {
    if (step_ends_.empty()) return true;
    const Duration first_effect = first_effect_of(injected_);
    Duration longest = step_ends_.front();
    for (std::size_t i = 1; i < step_ends_.size() && step_ends_[i] <= first_effect; ++i)
      longest = std::max(longest, step_ends_[i] - step_ends_[i - 1]);
    for (const Step& step : std::span(run_.steps.log).last(std::min<std::size_t>(run_.steps.log.size(), 1)))
      longest = std::max({longest, step.time, step.checkpoint});
    const Duration resumed_at = recoveries_.empty() ? 0s : recoveries_.back().resumed_at.value_or(-kNever);
    return resumed_at > -kNever && run_.duration - std::max(step_ends_.back(), resumed_at) <=
                                       std::max(kPausesOfAStop * longest, kShortestStop);
  }

  const RunOutcome& run_;
  const std::vector<Injected>& injected_;
  std::vector<Recovery> recoveries_ = run_.recoveries.value_or(std::vector<Recovery>{});
  std::vector<Duration> step_ends_;
};

void weigh_script(const RunOutcome& run, const RunOutcome& undisturbed, Duration first_effect, JobFate& fate) {
  const real::JobCourse& course = run.script.course.value();
  const real::JobCourse& wanted = undisturbed.script.course.value();
  const WeightsComparison& weights = fate.weights.emplace(compare_weights(course, wanted, first_effect));
  if (!weights.is_repeatable || wanted.steps == 0) return;
  if (run.script.ended_with &&
      static_cast<double>(course.steps) < kShareOfAWholeJob * static_cast<double>(wanted.steps))
    fate.survived = false;
  const bool have_both_ended = run.script.ended_with && undisturbed.script.ended_with;
  fate.has_same_weights =
      fate.survived && !weights.parted_in && (!have_both_ended || course.steps == wanted.steps);
}

/// Only a wrong result or a smaller batch changes what a described job computes.
bool keeps_weights(const RunOutcome& run, const std::vector<Injected>& injected) {
  if (run.workers.weights) return run.workers.weights->is_undisturbed;
  const auto spoils = [](const Injected& fault) {
    return fault.fault_class == FaultClass::kC1 && fault.first_effect && fault.end >= kNever;
  };
  return std::ranges::none_of(injected, spoils) &&
         std::ranges::all_of(run.recoveries.value_or(std::vector<Recovery>{}),
                             [](const Recovery& each) { return each.batch_share == 1; });
}

}  // namespace

Duration first_effect_of(const std::vector<Injected>& injected) {
  Duration first = kNever;
  for (const Injected& fault : injected) first = std::min(first, fault.first_effect.value_or(kNever));
  return first;
}

JobFate fate_of(const RunOutcome& run, const std::vector<Injected>& injected, const RunOutcome* undisturbed) {
  const FateFinder finder(run, injected);
  JobFate fate{.survived = finder.has_survived()};
  if (!run.script.course) fate.has_same_weights = fate.survived && keeps_weights(run, injected);
  if (run.script.course && undisturbed != nullptr)
    weigh_script(run, *undisturbed, first_effect_of(injected), fate);
  if (run.script.course && !run.script.course->has_finite_weights) fate.has_same_weights = false;
  for (const Injected& fault : injected) {
    if (fate.survived) fate.resumed_after = std::max(fate.resumed_after, finder.resumed_after(fault));
  }
  for (const Recovery& recovery : run.recoveries.value_or(std::vector<Recovery>{})) {
    if (!recovery.is_loss_known) fate.steps_lost.reset();
    if (fate.steps_lost) *fate.steps_lost += recovery.steps_lost;
  }
  if (!fate.survived) fate.steps_lost.reset();
  return fate;
}

std::vector<std::string> unmet(const JobExpectation& expectation, const JobFate& fate) {
  if (expectation.survives == false)
    return fate.survived ? std::vector<std::string>{"expected the job to die, but it survived"}
                         : std::vector<std::string>{};
  const bool needs_life = expectation.survives || expectation.resumes_within || expectation.steps_lost_at_most ||
                          expectation.same_weights == true;
  if (!fate.survived && needs_life) return {"expected the job to survive, but it did not"};
  std::vector<std::string> failures;
  if (expectation.resumes_within && fate.resumed_after > expectation.resumes_within)
    failures.push_back(fmt::format("expected the job to train again within {}, but it took {}",
                                   approximately(*expectation.resumes_within),
                                   approximately(*fate.resumed_after)));
  if (const std::optional<int> most = expectation.steps_lost_at_most;
      most && (!fate.steps_lost || std::cmp_greater(*fate.steps_lost, *most)))
    failures.push_back(fmt::format(
        "expected the job to lose at most {} steps, but it {}", *most,
        fate.steps_lost ? fmt::format("lost {}", *fate.steps_lost) : "went on from weights that it never had"));
  if (expectation.same_weights == true && fate.has_same_weights == false)
    failures.emplace_back("expected the weights of a run without faults, but they differ");
  return failures;
}

}  // namespace faultline
