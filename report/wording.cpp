#include "faultline/report/wording.hpp"

#include <map>
#include <set>

#include <fmt/ranges.h>

#include "faultline/report/estimate.hpp"

namespace faultline {
namespace {

std::string judgement(const Verdict& verdict) {
  if (verdict.is_early || !verdict.latency) return "WRONG, a false alarm";
  if (!verdict.flaws.empty()) return fmt::format("WRONG, {}", meaning_of(verdict.flaws.front()));
  if (verdict.kind == Verdict::Kind::kWrong) return "WRONG";
  return fmt::format("{}, {} after the first effect", verdict.kind == Verdict::Kind::kRight ? "RIGHT" : "VAGUE",
                     approximately(*verdict.latency));
}

Severity severity_of(const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::kWrong) return Severity::kBad;
  return verdict.kind == Verdict::Kind::kRight ? Severity::kGood : Severity::kDoubtful;
}

}  // namespace

std::string instant(Duration time) { return fmt::format("{:.1f} s", to_seconds(time)); }

std::string headline(const Diagnosis& diagnosis, bool has_times) {
  constexpr std::size_t kMostHosts = 4;
  const bool names_hosts =
      !diagnosis.hosts.empty() && diagnosis.hosts.size() <= kMostHosts && (!has_times || diagnosis.ranks.empty());
  const std::string hosts = names_hosts ? fmt::format("{}", fmt::join(diagnosis.hosts, ", ")) : "";
  std::string text = fmt::format("{} ({})", name_of(diagnosis.fault_class), meaning_of(diagnosis));
  if (names_hosts || !diagnosis.ranks.empty())
    text += " on " + (diagnosis.ranks.empty() ? hosts : describe_ranks(diagnosis.ranks));
  if (names_hosts && !diagnosis.ranks.empty()) text += fmt::format(" ({})", hosts);
  if (diagnosis.component != Component::kUnknown) text += fmt::format(", {}", name_of(diagnosis.component));
  const std::string cost =
      diagnosis.step_cost ? fmt::format(", costing {:.0f}% of the step", 100 * *diagnosis.step_cost) : "";
  if (!has_times) return text + cost;
  text += (diagnosis.component != Component::kUnknown ? ", at " : " at ") + instant(diagnosis.at);
  if (diagnosis.first_at != diagnosis.at) text += ", first raised at " + instant(diagnosis.first_at);
  if (diagnosis.cleared_at) text += ", cleared at " + instant(*diagnosis.cleared_at);
  return text + cost;
}

std::string headline(const Imbalance& imbalance) {
  static const std::map<std::string, std::string> kSubjects{{"stage", "a heavy stage"},
                                                            {"uneven_work", "uneven work"},
                                                            {"pauses", "waiting for paused hosts"},
                                                            {"lone_work", "one rank's own work"}};
  const CostRange& cost = imbalance.step_cost;
  const std::optional<double> figure = cost.figure();
  return fmt::format("No fault, but {} costs {} of the step", kSubjects.at(imbalance.cause),
                     figure ? fmt::format("{:.0f}%", 100 * *figure)
                            : fmt::format("between {:.0f}% and {:.0f}%", 100 * cost.least, 100 * cost.most));
}

std::string headline(const trace::Causes& found) {
  return fmt::format("A step took {}, and takes {} when replayed",
                     approximately(from_seconds(found.measured_step)),
                     approximately(from_seconds(found.replayed_step)));
}

std::string headline(const trace::Cause& cause, const trace::Causes& found) {
  constexpr auto kNames =
      name_list("the slow worker", "the heavy stage", "uneven sequences", "pauses", "the slow link");
  return fmt::format("Without {}{}: {}, or {:.0f}% less", kNames[static_cast<std::size_t>(cause.kind)],
                     cause.ranks.empty() ? "" : " on " + describe_ranks(cause.ranks),
                     approximately(from_seconds(cause.step_without)),
                     100 * (1 - cause.step_without / found.replayed_step));
}

std::string summary_line(const RunResult& result) {
  return fmt::format("{} ranks, {} {}{}{}", result.ranks, approximately(result.duration), result.provenance,
                     result.interrupted ? ", then interrupted" : "",
                     result.is_scored ? fmt::format(", seed {}", result.seed) : "");
}

std::string summary_line(const DiagnoseResult& result) {
  constexpr auto kEndings =
      name_list("nothing shows how the job ended", "the job completed", "the job failed", "the job hung",
                "the job was cancelled", "the job reached its time limit", "the job was preempted");
  return fmt::format(
      "{}{}; {}", result.ranks == 0 ? "" : fmt::format("{} rank{}, ", result.ranks, result.ranks == 1 ? "" : "s"),
      result.has_times() ? approximately(result.length) + " of telemetry" : result.sources,
      kEndings[static_cast<std::size_t>(result.outcome)]);
}

std::string summary_line(const std::vector<CaseOutcome>& outcomes) {
  std::set<std::string> sources;
  for (const CaseOutcome& outcome : outcomes)
    sources.insert(outcome.measured.empty() ? "simulated" : outcome.measured);
  if (sources.empty()) return "0 runs";
  return fmt::format("{} runs, {}", outcomes.size(), fmt::join(sources, " or "));
}

namespace {

std::string gpu_hours(double hours) {
  return hours >= 100 ? fmt::format("{:.0f}", hours) : fmt::format("{:.3g}", std::round(hours * 1e4) / 1e4);
}

}  // namespace

std::string steps_line(const RunResult& result) {
  std::string text = fmt::format("{} completed", result.steps.completed);
  if (result.steps.median) text += ", median " + approximately(*result.steps.median);
  if (result.throughput) text += ", " + describe(*result.throughput);
  if (result.workers.wrong_results > 0) text += fmt::format(", {} wrong results", result.workers.wrong_results);
  return text;
}

std::string losses_line(const RunResult& result) {
  const Damage& damage = result.damage;
  const bool has_faults =
      std::ranges::any_of(result.injected, [](const Injected& fault) { return fault.first_effect.has_value(); });
  if (!damage.lost_gpu_hours || (!has_faults && damage.checkpoint_share == 0)) return "";
  return fmt::format(
      "{} GPU-hours, which is {:.0f}% of the run{}", gpu_hours(*damage.lost_gpu_hours),
      100 * (1 - damage.goodput.value_or(1)),
      damage.checkpoint_share > 0 ? fmt::format("; checkpoints took {:.0f}%", 100 * damage.checkpoint_share) : "");
}

std::string describe(const FaultDamage& damage) {
  if (!damage.lost_gpu_hours) return "";
  const std::string during = damage.step_during ? approximately(*damage.step_during) : "none ended";
  const std::string steps = damage.step_before ? fmt::format("steps took {} before it, and {}",
                                                             approximately(*damage.step_before), during)
                                               : (damage.step_during ? "steps took " + during : "no step ended");
  return fmt::format("{} during it; {} GPU-hours lost", steps, gpu_hours(*damage.lost_gpu_hours));
}

std::string fate_line(const RunResult& result) {
  const JobFate& fate = result.fate;
  if (!fate.survived && result.script.ended_with)
    return fmt::format("did not survive: it ended with status {} after {} steps{}", *result.script.ended_with,
                       result.steps.completed, result.is_scored ? ", and the rest of the run counts as lost" : "");
  if (!result.job_failures && !(result.script.course && fate.resumed_after)) return "";
  if (!fate.survived) return "did not survive: it no longer trained at the end";
  std::string text = "survived";
  if (fate.resumed_after) text += ", and trained again after " + approximately(*fate.resumed_after);
  if (fate.has_same_weights) text += *fate.has_same_weights ? ", with the same weights" : ", with other weights";
  return text;
}

std::string describe(const Injected& fault) {
  if (fault.at >= kNever)
    return fmt::format("{} ({}) on {}, at a point that the job never got to", fault.kind,
                       name_of(fault.fault_class), describe_ranks(fault.ranks));
  return fmt::format(
      "{} ({}) on {} at {}, {}", fault.kind, name_of(fault.fault_class), describe_ranks(fault.ranks),
      instant(fault.at),
      fault.first_effect ? "first effect at " + instant(*fault.first_effect) : "which the job never met");
}

std::string describe(const RankStack& stack) {
  return fmt::format("{}, rank {} on {}{}", stack.is_culprit ? "The culprit" : "A victim", stack.rank, stack.host,
                     stack.call.empty() ? "" : ", at the " + stack.call);
}

std::string describe(const Recovery& recovery) {
  std::string text =
      fmt::format("{}{} at {}, ", recovery.policy,
                  recovery.ranks.empty() ? "" : " for " + describe_ranks(recovery.ranks), instant(recovery.at));
  text += recovery.resumed_at ? "resumed at " + instant(*recovery.resumed_at) : "not resumed before the end";
  if (recovery.lacks_spares) text += " for want of spares (see recovery.spares and .repair)";
  if (recovery.steps_lost > 0) text += fmt::format(", {} steps lost", recovery.steps_lost);
  if (recovery.resumed_at && !recovery.is_loss_known) text += ", from weights that it never had";
  if (recovery.batch_share < 1) text += fmt::format(", with {:.1f}% of the batch", 100 * recovery.batch_share);
  return text;
}

std::vector<std::pair<bool, std::string>> judgements_of(const RunResult& result) {
  std::vector<std::pair<bool, std::string>> judgements;
  const std::size_t of_job = result.job_failures.value_or(std::vector<std::string>{}).size();
  if (const bool is_met = result.failures.size() == of_job; result.is_judged)
    judgements.emplace_back(is_met, fmt::format("{} {} what was expected", result.detectors.front().name,
                                                is_met ? "said" : "did not say"));
  if (result.job_failures)
    judgements.emplace_back(
        of_job == 0, of_job == 0 ? "the job did what was expected" : "the job did not do what was expected");
  std::ranges::stable_sort(judgements, std::greater{}, &std::pair<bool, std::string>::first);
  return judgements;
}

std::string describe_miss(const CaseOutcome& outcome, const DetectorOutcome& detector) {
  return fmt::format("said {}, where {} is right", detector.said.empty() ? "nothing" : detector.said,
                     outcome.is_faulty() ? outcome.truth : "nothing");
}

std::string share_with_interval(const Estimate& estimate) {
  return fmt::format("{:.1f}% ({:.1f} to {:.1f})", 100 * estimate.value, 100 * estimate.low, 100 * estimate.high);
}

std::vector<Statement> statements_of(const DetectorResult& detector) {
  std::vector<Statement> statements;
  const std::vector<Diagnosis>& diagnoses = detector.diagnoses;
  if (detector.score.verdicts.empty()) {
    for (const Diagnosis& each : diagnoses)
      statements.push_back({.headline = headline(each), .evidence = each.evidence, .stacks = each.stacks});
    return statements;
  }
  for (std::size_t first = 0, end = 0; first < diagnoses.size(); first = end) {
    // A detector that judges each group by itself says the same of many ranks at once.
    Diagnosis shown = diagnoses[first];
    const Verdict& verdict = detector.score.verdicts[first];
    for (end = first + 1; end < diagnoses.size(); ++end) {
      const Diagnosis& next = diagnoses[end];
      const bool is_echo = next.fault_class == shown.fault_class && next.at == shown.at &&
                           next.cleared_at == shown.cleared_at && next.component == Component::kUnknown;
      if (!is_echo || judgement(detector.score.verdicts[end]) != judgement(verdict)) break;
      shown.ranks = united(shown.ranks, next.ranks);
    }
    statements.push_back({headline(shown) + (end - first > 1 ? fmt::format(", in {} diagnoses", end - first) : ""),
                          shown.evidence, judgement(verdict), severity_of(verdict), verdict.latency,
                          shown.stacks});
  }
  return statements;
}

}  // namespace faultline
