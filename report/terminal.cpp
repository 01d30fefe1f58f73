#include "faultline/report/terminal.hpp"

#include <fmt/core.h>

#include "faultline/report/estimate.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/report/wording.hpp"
#include "faultline/runner/watch/history.hpp"

namespace faultline {
namespace {

constexpr double kAlarmingCheckpointShare = 0.25;

/// The outermost frames are the script's, and the innermost say what it does. result.json has all.
std::string text_of(const std::vector<RankStack>& stacks) {
  constexpr std::size_t kShownAtEachEnd = 5;
  std::string text;
  for (const RankStack& stack : stacks) {
    text += wrapped(printable(describe(stack)) + ':', "    ");
    const std::size_t frames = stack.frames.size();
    for (std::size_t i = 0; i < frames; ++i) {
      if (i < kShownAtEachEnd || i + kShownAtEachEnd >= frames || frames == 2 * kShownAtEachEnd + 1) {
        text += fmt::format("      {}\n", printable(stack.frames[i]));
      } else if (i == kShownAtEachEnd) {
        text += fmt::format("      ({} more)\n", frames - 2 * kShownAtEachEnd);
      }
    }
  }
  return text;
}

std::string text_of(const Insights& insights) {
  std::string text;
  for (const Imbalance& imbalance : insights.imbalances)
    text += fmt::format("  {}\n{}", headline(imbalance), wrapped(imbalance.evidence, "    "));
  if (!insights.suspects.empty()) text += "\n  Suspects\n";
  for (const Suspect& suspect : insights.suspects) {
    text += wrapped(printable(fmt::format("{} {} at {:.0f} s, by {}: {}", suspect.is_kept ? "kept" : "dropped",
                                          describe_ranks(suspect.ranks), to_seconds(suspect.at), suspect.test,
                                          suspect.reason)),
                    "    ");
  }
  return text;
}

std::string text_of(const DetectorResult& detector, bool is_scored, const Colorizer& colorize) {
  std::string text = fmt::format("\n{}\n", colorize(Severity::kPlain, printable(detector.name)));
  for (const Statement& statement : statements_of(detector)) {
    text += fmt::format("  {}{}\n{}{}", statement.headline,
                        is_scored ? ": " + colorize(statement.severity, statement.judgement) : "",
                        wrapped(printable(statement.evidence), "    "), text_of(statement.stacks));
  }
  if (detector.diagnoses.empty())
    text +=
        fmt::format("  said nothing{}\n",
                    is_scored && detector.score.missed.empty() ? ": " + colorize(Severity::kGood, "RIGHT") : "");
  for (const RightAnswer& answer : detector.score.missed) {
    text += fmt::format("  {} {} on {}\n", colorize(Severity::kBad, "MISSED"), name_of(answer.fault_class),
                        describe_ranks(answer.ranks));
  }
  return text + text_of(detector.insights);
}

}  // namespace

std::string to_text(const RunResult& result, const Colorizer& colorize) {
  std::string text = fmt::format("{}: {}\n  steps     {}\n", printable(result.scenario), summary_line(result),
                                 steps_line(result));
  if (!result.memory.empty()) text += fmt::format("  memory    {}\n", describe(result.memory));
  for (std::size_t i = 0; i < result.injected.size(); ++i) {
    text += fmt::format("  injected  {}\n", describe(result.injected[i]));
    text += wrapped(describe(result.damage.by_fault[i]), "            ");
  }
  if (const std::string lost = losses_line(result); !lost.empty())
    text += fmt::format("  lost      {}\n", result.damage.checkpoint_share > kAlarmingCheckpointShare
                                                ? colorize(Severity::kBad, lost)
                                                : lost);
  for (const Recovery& recovery : result.recoveries.value_or(std::vector<Recovery>{}))
    text += fmt::format("  recovery  {}\n", describe(recovery));
  if (const std::string fate = fate_line(result); !fate.empty()) text += fmt::format("  job       {}\n", fate);
  if (const std::optional<real::Weights>& weights = result.workers.weights) {
    text += fmt::format("  weights   {:016x} after {} steps, loss {:.3g} from {:.3g}, {} an undisturbed run's\n",
                        weights->digest, weights->steps, weights->loss, weights->first_loss,
                        weights->is_undisturbed ? "bit for bit" : "NOT");
  }
  for (const DetectorResult& detector : result.detectors) text += text_of(detector, result.is_scored, colorize);
  if (!result.backend_failure.empty() || judgements_of(result).empty()) return text;
  for (const auto& [is_met, words] : judgements_of(result))
    text += fmt::format("\n{}: {}\n",
                        is_met ? colorize(Severity::kGood, "PASSED") : colorize(Severity::kBad, "FAILED"),
                        printable(words));
  for (const std::string& failure : result.failures) text += fmt::format("  {}\n", failure);
  return text;
}

std::string to_text(const DiagnoseResult& result, const Colorizer& colorize) {
  std::string text =
      fmt::format("{}\n\n{}\n", summary_line(result), colorize(Severity::kPlain, printable(result.detector)));
  for (const Diagnosis& diagnosis : result.diagnoses) {
    text += fmt::format("  {}\n{}", colorize(Severity::kBad, printable(headline(diagnosis, result.has_times()))),
                        wrapped(printable(diagnosis.evidence), "    "));
  }
  text += (result.diagnoses.empty() ? "  found nothing\n" : "") + text_of(result.insights);
  if (!result.causes) return text;
  text += fmt::format("\n{}\n", headline(*result.causes));
  for (const trace::Cause& cause : result.causes->causes)
    text += fmt::format("  {}\n", headline(cause, *result.causes));
  return text;
}

std::string to_text(const DiagnosisEvent& event) {
  const std::string line = fmt::format("{}: {}, in the job {} at {}\n", name_of(event.kind),
                                       headline(event.diagnosis), event.job.name, iso_time(event.time));
  return event.kind == DiagnosisEvent::Kind::kCleared
             ? line
             : line + wrapped(printable(event.diagnosis.evidence), "    ") + text_of(event.diagnosis.stacks);
}

}  // namespace faultline
