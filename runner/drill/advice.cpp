// Advice follows from what the job was seen to do, never from the name of the case.
#include "faultline/runner/drill/advice.hpp"

#include <fmt/core.h>

#include "faultline/detectors/view/job_view.hpp"

namespace faultline {
namespace {

using real::JobCourse;
using Interruption = JobCourse::Interruption;

class Adviser {
 public:
  Adviser(const DrillRun& run, const DrillResult& drill) : run_(run.result), output_(run.output), drill_(drill) {}

  /// A process that is killed has noticed nothing, and neither has one that ends with the job.
  std::optional<Duration> noticed_after() const {
    if (fate_.survived && recoveries().empty()) return std::nullopt;
    for (const JobCourse::Reaction& reaction : course_.reactions) {
      const auto has_killed = [&](const Injected& fault) {
        return fault.kind == "crash" && contains(fault.ranks, reaction.ended);
      };
      if (reaction.at >= effect_ && std::ranges::none_of(run_.injected, has_killed)) return reaction.at - effect_;
    }
    // Going back within a process shows only when its next step ends.
    return recoveries().empty() ? std::nullopt
                                : std::optional(std::max(recoveries().front().at - effect_, Duration{}));
  }

  std::string on_death() const {
    const Interruption* last = course_.is_interrupted() ? &course_.interruptions.back() : nullptr;
    const std::string error = last_error_in(output_);
    const bool has_restarted = last != nullptr && last->has_restarted;
    if (has_restarted && !last->has_loaded &&
        (!run_.script.ended_with || error.find("connect") != std::string::npos))
      return "The job was started again, but its ranks did not find each other. torchrun keeps one store for all "
             "attempts, where Gloo reads the addresses of the dead processes. Set "
             "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1, or give each attempt its own dist.PrefixStore." +
             error;
    if (has_restarted && is_checkpoint_hit())
      return "The job was started again, but could not go on from the checkpoint that the fault had left half "
             "written. Write each checkpoint under another name, rename it when it is whole, and load only whole "
             "ones." +
             error;
    if (has_restarted)
      return "The job was started again, but made no step. See that it can go on from what it has saved, and from "
             "the files that it leaves behind." +
             error;
    if (run_.script.ended_with == 0)
      return fmt::format(
          "The job ended with status 0 after {} of {} steps, so its launcher took it for finished. Exit with "
          "another status when the work is not done, as after saving on SIGTERM.",
          course_.steps, drill_.steps);
    if (run_.script.ended_with && course_.steps >= drill_.steps)
      return fmt::format(
          "Some ranks trained to the end, but the command ended with status {}. Have each rank that fails started "
          "again.{}",
          *run_.script.ended_with, error);
    if (run_.script.ended_with && !recoveries().empty())
      return fmt::format(
          "The job recovered, but failed again after {} steps, and then ended with status {}. See why it fails "
          "again, or allow it more restarts.{}",
          course_.steps, *run_.script.ended_with, error);
    if (run_.script.ended_with)
      return fmt::format(
          "The job ended with status {} after {} steps, and nothing started it again. Have the launcher do that, "
          "as torchrun --max-restarts 3 does, and load the last checkpoint at the start.{}",
          *run_.script.ended_with, course_.steps, error);
    if (course_.steps >= drill_.steps)
      return "The job trained to the end, but one of its processes never ended. Give each rank a watchdog that "
             "ends it when it makes no steps, as faulthandler.dump_traceback_later(60, exit=True) in each step "
             "does.";
    if (!course_.progress.empty() && run_.duration - course_.progress.back().at < drill_.patience / 2)
      return fmt::format(
          "The job went on making steps, but had only done {} of {} after {}. See why it keeps going back, or "
          "stays slow.{}",
          course_.steps, drill_.steps, approximately(run_.duration), error);
    const std::string wait = approximately(drill_.patience);
    if (noticed_after())
      return fmt::format(
          "The job noticed, but had not trained again after {}. When one rank fails, all must end or rebuild "
          "their group, and then go on.{}",
          wait, error);
    return fmt::format(
        "The job hung, and nothing had noticed after {}. Give each rank a watchdog, or pass a short timeout to "
        "init_process_group, whose default is 10 minutes on NCCL and 30 on Gloo. If yours takes longer, allow for "
        "that with --set expect_job.resumes_within=15min.",
        wait);
  }

  std::string on_weights() const {
    const auto any = [&](const auto& holds) { return std::ranges::any_of(recoveries(), holds); };
    const std::optional<std::uint64_t> parted_in = fate_.weights->parted_in;
    if (!course_.has_finite_weights)
      return "The job trained on with weights that are no longer numbers. Before each optimizer step, check that "
             "the gradients' norm is finite; if not, do the step again, or raise an error and go back to the last "
             "checkpoint.";
    if (any([](const Interruption& each) { return !each.to; }))
      return "The job went on from weights that it had never had. Save all of them, in their own precision, and "
             "load them into the model that is trained.";
    if (any(&Interruption::has_lost_optimizer))
      return "The job went on with the right weights, but without the optimizer's state, and so ended with other "
             "weights. Save optimizer.state_dict() in the checkpoint, and load it.";
    if (any(&Interruption::has_shrunk))
      return "The job trained on with fewer ranks, and so on other data and to other weights. If it is meant to, "
             "say so with --set expect_job.same_weights=false.";
    if (recoveries().empty() && run_.injected.front().fault_class == FaultClass::kC1)
      return "The job trained on to other weights: it skipped the spoiled step, or never saw the wrong result. Do "
             "such a step again, or go back to a checkpoint. If skipping is meant, say so with --set "
             "expect_job.same_weights=false.";
    if (fate_.weights->has_other_rate)
      return fmt::format(
          "Step {} had another learning rate than without the fault, so the job ended with other weights. Save "
          "the scheduler's state in the checkpoint, and load it.",
          parted_in.value());
    if (!parted_in)
      return fmt::format(
          "The job made {} steps, and {} without the fault. Save the number of the step in the checkpoint, and "
          "count on from it.",
          course_.steps, drill_.steps);
    return fmt::format(
        "From step {} on the job had other weights than without the fault, though it began that step with the "
        "same. So it saw other data or other random numbers: save the data's position and the generators' states "
        "in the checkpoint, and load them.",
        *parted_in);
  }

  std::string on_success() const {
    const std::vector<Interruption> all = recoveries();
    std::string text = "The job went on by itself, with no recovery";
    if (!all.empty()) {
      const Interruption& last = all.back();
      text = fmt::format("The job {} and went on from {}",
                         last.has_restarted
                             ? "was started again"
                             : (last.has_shrunk ? "left a rank behind" : "recovered in its own processes"),
                         !last.to ? "weights that it had never had"
                                  : (*last.to == 0 ? "the very beginning, as it had no checkpoint to load"
                                                   : fmt::format("step {}", *last.to)));
      if (last.has_lost_optimizer) text += ", without the optimizer's state";
    }
    if (fate_.has_same_weights == true && !fate_.weights->are_identical)
      text += ". Its weights differ by rounding alone";
    return text + '.';
  }

 private:
  std::vector<Interruption> recoveries() const {
    std::vector<Interruption> all = course_.interruptions;
    std::erase_if(all, [&](const Interruption& each) { return each.resumed_at < effect_; });
    return all;
  }

  bool is_checkpoint_hit() const {
    return std::ranges::any_of(run_.injected,
                               [](const Injected& fault) { return fault.hits_checkpoint && fault.first_effect; });
  }

  const RunResult& run_;
  const std::string& output_;
  const DrillResult& drill_;
  const JobCourse& course_ = run_.script.course.value();
  const JobFate& fate_ = run_.fate;
  Duration effect_ = first_effect_of(run_.injected);
};

}  // namespace

std::string last_error_in(std::string_view output) {
  constexpr std::size_t kLongest = 200;
  // These only say that some other process has failed.
  constexpr auto kEchoes = name_list("ChildFailedError", "SignalException", "by peer");
  while (!output.empty()) {
    const std::size_t start = output.rfind('\n') + 1;
    const std::string_view line = output.substr(start);
    output = output.substr(0, start == 0 ? 0 : start - 1);
    const std::size_t at = std::min(line.find("Error: "), line.find("Exception: "));
    const auto is_in_line = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
    if (at == std::string_view::npos || std::ranges::any_of(kEchoes, is_in_line)) continue;
    const std::string_view error = line.substr(line.rfind(' ', at) + 1);
    return fmt::format(" Its last error: {}{}", error.substr(0, kLongest), error.size() > kLongest ? "..." : "");
  }
  return "";
}

void judge(CaseScore& score, const DrillResult& drill, const JobExpectation& expectation) {
  RunResult& run = score.run.value().result;
  JobFate& fate = run.fate;
  if (first_effect_of(run.injected) == kNever) {
    score.why = fate.survived ? "The job never met the fault."
                              : "The job failed before it had met the fault." + last_error_in(score.run->output);
    if (!fate.survived) score.passed = false;
    return;
  }
  if (drill.is_deterministic == false && run.script.course->has_finite_weights) fate.has_same_weights.reset();
  const Adviser adviser(*score.run, drill);
  const std::vector<std::string> failures = unmet(expectation, fate);
  score.passed = failures.empty() && (run.script.course->has_finite_weights || !fate.survived);
  score.noticed_after = adviser.noticed_after();
  if (!fate.survived) {
    score.why = adviser.on_death();
  } else if (!run.script.course->has_finite_weights ||
             (expectation.same_weights == true && fate.has_same_weights == false)) {
    score.why = adviser.on_weights();
  } else if (failures.empty()) {
    score.why = adviser.on_success();
  } else {
    const bool is_late = expectation.resumes_within && fate.resumed_after > expectation.resumes_within;
    score.why = as_sentence("the scenario " + failures.front()) +
                (expectation.survives == false
                     ? ""
                     : (is_late ? " Shorten its watchdog's wait, or its start-up." : " Save more often."));
  }
}

}  // namespace faultline
