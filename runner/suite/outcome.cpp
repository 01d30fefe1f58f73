#include "faultline/runner/suite/outcome.hpp"

#include <set>

#include <fmt/ranges.h>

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

std::optional<double> strength_of(const Fault& fault) {
  const auto measure = fault.kind->strength.of;
  return measure != nullptr ? std::optional(measure(fault.settings)) : std::nullopt;
}

bool is_right(const Verdict& verdict, bool ignores_flaws) {
  return verdict.kind == Verdict::Kind::kRight || (ignores_flaws && !verdict.flaws.empty());
}

/// The scored diagnoses of one detector in one run.
class CaseJudge {
 public:
  CaseJudge(const RunResult& result, const DetectorResult& detector)
      : injected_(result.injected), detector_(detector), answers_(right_answers(result.injected)) {}

  DetectorOutcome outcome(Duration first_effect, bool ignores_flaws) const {
    DetectorOutcome outcome{.name = detector_.name, .is_exact = detector_.failure.empty(), .said = said()};
    for (std::size_t answer = 0; answer < answers_.size(); ++answer) {
      const AnswerOutcome& judged = outcome.answers.emplace_back(judge(answer, ignores_flaws));
      outcome.is_exact = outcome.is_exact && judged.is_exact;
      outcome.latency = std::max(outcome.latency, judged.latency);
    }
    for (std::size_t i = 0; i < detector_.diagnoses.size(); ++i) {
      const Diagnosis& diagnosis = detector_.diagnoses[i];
      const Verdict& verdict = detector_.score.verdicts[i];
      if (is_right(verdict, ignores_flaws)) continue;
      outcome.is_exact = false;
      const bool is_false = verdict.is_early || (diagnosis.first_at < first_effect && verdict.flaws.empty());
      const auto concerns = [&](const RightAnswer& answer) {
        return diagnosis.ranks.empty() || overlap(answer.ranks, diagnosis.ranks);
      };
      if (is_false) ++outcome.false_alarms;
      if (is_false || (verdict.flaws.empty() && std::ranges::none_of(answers_, concerns)))
        outcome.strays.emplace_back(name_of(diagnosis.fault_class));
    }
    return outcome;
  }

  Conduct conduct() const {
    const std::vector<Verdict>& verdicts = detector_.score.verdicts;
    const auto is_cleared_wrongly = [](const Verdict& verdict) {
      return verdict.has(Flaw::kClearedEarly) || verdict.has(Flaw::kClearedLate);
    };
    Conduct conduct{
        .wrong_accusations = static_cast<int>(std::ranges::count_if(verdicts, &Verdict::accuses_innocent)),
        .has_right_class_and_ranks = outcome(kNever, true).is_exact,
        .has_right_component = true,
        .has_right_clearing = detector_.score.missed.empty() && std::ranges::none_of(verdicts, is_cleared_wrongly),
        .is_ambiguous = std::ranges::any_of(detector_.diagnoses, &Diagnosis::is_ambiguous)};
    conduct.names_node = conduct.wrong_accusations == 0 && std::ranges::any_of(verdicts, &Verdict::names_node);
    conduct.has_right_ranks = conduct.wrong_accusations == 0 && !conduct.names_node;
    for (std::size_t i = 0; i < verdicts.size() && !conduct.first_alarm; ++i) {
      const Diagnosis& diagnosis = detector_.diagnoses[i];
      const auto is_its_hang = [&](const RightAnswer& answer) {
        return !is_slowness(answer.fault_class) && overlap(answer.ranks, diagnosis.ranks);
      };
      if (verdicts[i].first_alarm && !verdicts[i].is_early && !is_slowness(diagnosis.fault_class) &&
          std::ranges::any_of(answers_, is_its_hang))
        conduct.first_alarm = to_seconds(*verdicts[i].first_alarm);
    }
    for (const RightAnswer& answer : answers_) {
      const auto blames_its_part = [&](const Diagnosis& diagnosis) {
        return std::ranges::any_of(answer.faults,
                                   [&](std::size_t i) { return injected_[i].component == diagnosis.component; });
      };
      conduct.has_right_ranks = conduct.has_right_ranks && is_named(answer, [](const Diagnosis&) { return true; });
      conduct.has_right_component = conduct.has_right_component && is_named(answer, blames_its_part);
    }
    if (std::ranges::any_of(verdicts, [](const Verdict& verdict) { return verdict.has(Flaw::kWrongComponent); }))
      conduct.has_right_component = false;
    if (conduct.wrong_accusations > 0) conduct.has_right_class_and_ranks = false;
    return conduct;
  }

 private:
  std::string said() const {
    std::set<std::string_view> flaws;
    for (const Verdict& verdict : detector_.score.verdicts) {
      for (const Flaw flaw : verdict.flaws) flaws.insert(meaning_of(flaw));
    }
    const std::string answers = describe(detector_.diagnoses);
    return flaws.empty() ? answers : fmt::format("{} ({})", answers, fmt::join(flaws, "; "));
  }

  /// All of its ranks, by diagnoses that `count`, after a fault had begun.
  template <class Predicate>
  bool is_named(const RightAnswer& answer, const Predicate& counts) const {
    Ranks named;
    for (std::size_t i = 0; i < detector_.diagnoses.size(); ++i) {
      const Diagnosis& diagnosis = detector_.diagnoses[i];
      if (detector_.score.verdicts[i].latency && counts(diagnosis)) named = united(named, diagnosis.ranks);
    }
    return std::ranges::includes(named, answer.ranks);
  }

  AnswerOutcome judge(std::size_t index, bool ignores_flaws) const {
    const RightAnswer& answer = answers_[index];
    const Score& score = detector_.score;
    AnswerOutcome outcome{std::string(name_of(answer.fault_class)), "none"};
    outcome.is_exact = std::ranges::none_of(score.missed, [&](const RightAnswer& missed) {
      return missed.fault_class == answer.fault_class && overlap(missed.ranks, answer.ranks);
    });
    for (std::size_t i = 0; i < detector_.diagnoses.size(); ++i) {
      const Diagnosis& diagnosis = detector_.diagnoses[i];
      if (!score.verdicts[i].latency || (!diagnosis.ranks.empty() && !overlap(diagnosis.ranks, answer.ranks)))
        continue;
      if (outcome.said != outcome.truth) outcome.said = name_of(diagnosis.fault_class);
      if (diagnosis.fault_class == answer.fault_class && !is_right(score.verdicts[i], ignores_flaws))
        outcome.is_exact = false;
    }
    for (const std::size_t i : score.first_given_by[index]) {
      outcome.said = outcome.truth;
      outcome.is_exact = outcome.is_exact && is_right(score.verdicts[i], ignores_flaws);
      outcome.latency =
          std::max(outcome.latency, std::optional(to_seconds(score.verdicts[i].latency.value_or(0s))));
    }
    if (!outcome.is_exact) outcome.latency.reset();
    return outcome;
  }

  const std::vector<Injected>& injected_;
  const DetectorResult& detector_;
  std::vector<RightAnswer> answers_;
};

CaseOutcome judge_case(const Scenario& scenario, const RunResult& result, bool ignores_flaws) {
  Duration first_effect = kNever;
  for (const Injected& fault : result.injected)
    first_effect = std::min(first_effect, fault.first_effect.value_or(kNever));

  CaseOutcome outcome{.ranks = result.ranks,
                      .healthy_time = to_seconds(std::min(first_effect, result.duration)),
                      .truth = describe(right_answers(result.injected)),
                      .failures = result.failures};
  outcome.profile = name_of(scenario.telemetry.profile);
  if (!result.simulated) outcome.measured = result.provenance;
  if (result.steps.median) outcome.step_time = to_seconds(*result.steps.median);
  if (scenario.faults.size() == 1) {
    outcome.kind = scenario.faults.front().kind->name;
    outcome.strength = strength_of(scenario.faults.front());
  }
  for (const DetectorResult& detector : result.detectors) {
    const CaseJudge judge(result, detector);
    outcome.detectors.push_back(judge.outcome(first_effect, ignores_flaws));
    if (!ignores_flaws) outcome.detectors.back().conduct = judge.conduct();
    if (!detector.failure.empty()) outcome.failures.push_back(detector.failure);
  }
  if (!result.backend_failure.empty()) outcome.failures.push_back(result.backend_failure);
  return outcome;
}

}  // namespace

const DetectorOutcome* CaseOutcome::detector(const std::string& detector_name) const {
  const auto found = std::ranges::find(detectors, detector_name, &DetectorOutcome::name);
  return found == detectors.end() ? nullptr : &*found;
}

CaseOutcome outcome_of(const Scenario& scenario, const RunResult& result) {
  return judge_case(scenario, result, false);
}

CaseOutcome outcome_ignoring_flaws(const Scenario& scenario, const RunResult& result) {
  return judge_case(scenario, result, true);
}

}  // namespace faultline
