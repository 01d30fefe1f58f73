#include "faultline/experiment/suite/outcome.hpp"

#include <fmt/core.h>

namespace faultline {
namespace {

template <class Answer>
std::string describe(const std::vector<Answer>& answers) {
  constexpr std::size_t kMostShown = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(answers.size(), kMostShown); ++i)
    text += fmt::format("{}{} on {}", i > 0 ? "; " : "", name_of(answers[i].fault_class),
                        describe_ranks(answers[i].ranks));
  return answers.size() > kMostShown ? fmt::format("{}; and {} more", text, answers.size() - kMostShown) : text;
}

/// A larger number is a stronger fault: a factor, a share of the link or of the time, or seconds.
std::optional<double> strength_of(const Fault& fault) {
  if (fault.factor > 1) return fault.factor;
  if (fault.load > 0) return fault.load;
  if (fault.delay > 0s) return to_seconds(fault.delay);
  return fault.period > 0s ? std::optional(ratio(fault.down, fault.period)) : std::nullopt;
}

AnswerOutcome judge(const RightAnswer& answer, const DetectorResult& detector) {
  AnswerOutcome outcome{std::string(name_of(answer.fault_class)), "none"};
  outcome.is_exact = std::ranges::none_of(detector.score.missed, [&](const RightAnswer& missed) {
    return missed.fault_class == answer.fault_class && overlap(missed.ranks, answer.ranks);
  });
  for (std::size_t i = 0; i < detector.diagnoses.size(); ++i) {
    const Diagnosis& diagnosis = detector.diagnoses[i];
    const Verdict& verdict = detector.score.verdicts[i];
    if (!verdict.latency || (!diagnosis.ranks.empty() && !overlap(diagnosis.ranks, answer.ranks))) continue;
    if (outcome.said != outcome.truth) outcome.said = name_of(diagnosis.fault_class);
    if (diagnosis.fault_class != answer.fault_class) continue;
    outcome.is_exact = outcome.is_exact && verdict.kind == Verdict::Kind::kRight;
    outcome.latency = std::max(outcome.latency, std::optional(to_seconds(*verdict.latency)));
  }
  outcome.is_exact = outcome.is_exact && outcome.latency;
  if (!outcome.is_exact) outcome.latency.reset();
  return outcome;
}

DetectorOutcome judge(const DetectorResult& detector, const std::vector<RightAnswer>& answers,
                      Duration first_effect) {
  DetectorOutcome outcome{.name = detector.name, .is_exact = true, .said = describe(detector.diagnoses)};
  for (const RightAnswer& answer : answers) {
    const AnswerOutcome& judged = outcome.answers.emplace_back(judge(answer, detector));
    outcome.is_exact = outcome.is_exact && judged.is_exact;
    outcome.latency = std::max(outcome.latency, judged.latency);
  }
  for (std::size_t i = 0; i < detector.diagnoses.size(); ++i) {
    const Diagnosis& diagnosis = detector.diagnoses[i];
    if (detector.score.verdicts[i].kind == Verdict::Kind::kRight) continue;
    outcome.is_exact = false;
    const bool is_early = diagnosis.first_at < first_effect;
    const auto concerns = [&](const RightAnswer& answer) {
      return diagnosis.ranks.empty() || overlap(answer.ranks, diagnosis.ranks);
    };
    if (is_early) ++outcome.false_alarms;
    if (is_early || std::ranges::none_of(answers, concerns))
      outcome.strays.emplace_back(name_of(diagnosis.fault_class));
  }
  return outcome;
}

}  // namespace

const DetectorOutcome* CaseOutcome::detector(const std::string& detector_name) const {
  const auto found = std::ranges::find(detectors, detector_name, &DetectorOutcome::name);
  return found == detectors.end() ? nullptr : &*found;
}

CaseOutcome outcome_of(const Scenario& scenario, const RunResult& result) {
  const std::vector<RightAnswer> answers = right_answers(result.injected);
  Duration first_effect = kNever;
  for (const Injected& fault : result.injected)
    first_effect = std::min(first_effect, fault.first_effect.value_or(kNever));

  CaseOutcome outcome{.ranks = result.ranks,
                      .healthy_time = to_seconds(std::min(first_effect, result.duration)),
                      .truth = describe(answers),
                      .failures = result.failures};
  if (!result.fidelity) outcome.measured = result.provenance;
  if (result.steps.median) outcome.step_time = to_seconds(*result.steps.median);
  if (scenario.faults.size() == 1) {
    outcome.kind = scenario.faults.front().kind->name;
    outcome.strength = strength_of(scenario.faults.front());
  }
  for (const DetectorResult& detector : result.detectors)
    outcome.detectors.push_back(judge(detector, answers, first_effect));
  return outcome;
}

}  // namespace faultline
