#include "faultline/report/drill.hpp"

#include <fmt/ranges.h>

#include "faultline/report/junit.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/report/wording.hpp"
#include "faultline/support/json_value.hpp"
#include "faultline/support/secrets.hpp"

namespace faultline {
namespace {

/// Null if the job never met the fault.
const JobFate* fate_in(const CaseScore& score) {
  return score.passed.has_value() ? &score.run.value().result.fate : nullptr;
}

Duration length_of(const RunResult& run) { return run.duration - run.script.course.value().launched_at; }

Json json_of_case(const CaseScore& score) {
  const JobFate* met = fate_in(score);
  const JobFate fate = met != nullptr ? *met : JobFate{.steps_lost = std::nullopt};
  Json json{{"name", score.name},
            {"passed", or_null(score.passed)},
            {"survived", met != nullptr ? Json(fate.survived) : Json()},
            {"noticed_s", seconds_or_null(score.noticed_after)},
            {"recovery_s", seconds_or_null(fate.resumed_after)},
            {"steps_lost", or_null(fate.steps_lost)},
            {"same_weights", or_null(fate.has_same_weights)},
            {"why", score.why}};
  if (!score.run) return json;
  const RunResult& run = score.run->result;
  const auto has_restarted = [](const auto& each) { return each.resumed_at && each.has_restarted; };
  json.update({{"restarted", std::ranges::any_of(run.script.course.value().interruptions, has_restarted)},
               {"steps", run.steps.completed},
               {"duration_s", to_seconds(length_of(run))},
               {"exit_status", or_null(run.script.ended_with)},
               {"faults", Json::array()},
               {"diagnoses", Json::array()}});
  for (const Injected& fault : run.injected) json["faults"].push_back(describe(fault));
  for (const DetectorResult& detector :
       std::span(run.detectors).first(std::min<std::size_t>(run.detectors.size(), 1))) {
    for (const Diagnosis& diagnosis : detector.diagnoses) json["diagnoses"].push_back(headline(diagnosis));
  }
  return json;
}

}  // namespace

std::vector<std::string> cells_of(const CaseScore& score) {
  const JobFate* fate = fate_in(score);
  if (fate == nullptr) return {score.name, "skipped", "-", "-", "-", "-", "-"};
  const auto time = [](const std::optional<Duration>& value) { return value ? instant(*value) : "-"; };
  const auto flag = [](const std::optional<bool>& value) { return value ? (*value ? "yes" : "no") : "-"; };
  return {score.name,
          score.passed == true ? "PASSED" : "FAILED",
          flag(fate->survived),
          time(score.noticed_after),
          time(fate->resumed_after),
          fate->steps_lost ? std::to_string(*fate->steps_lost) : "-",
          fate->survived ? flag(fate->has_same_weights) : "-"};
}

Severity severity_of(const CaseScore& score) {
  return score.passed ? (*score.passed ? Severity::kGood : Severity::kBad) : Severity::kDoubtful;
}

std::string summary_line(const DrillResult& result) {
  const RunResult& run = result.reference.result;
  const std::size_t ranks = run.script.course.value().ranks.size();
  return fmt::format("{} rank{}, {} steps and {} checkpoints in {} without a fault, {}", ranks,
                     ranks == 1 ? "" : "s", run.steps.completed, run.script.course->saves.size(),
                     approximately(length_of(run)), run.provenance);
}

std::pair<Severity, std::string> verdict_of(const DrillResult& result) {
  const std::ptrdiff_t failed = result.count(false);
  const std::ptrdiff_t tried = failed + result.count(true);
  const std::string rest =
      (result.count(std::nullopt) > 0 ? fmt::format("; {} skipped", result.count(std::nullopt)) : "") +
      (result.is_complete ? "" : "; then it was interrupted");
  if (failed > 0) return {Severity::kBad, fmt::format("FAILED: {} of {} cases{}", failed, tried, rest)};
  if (!result.is_complete)
    return {Severity::kDoubtful, fmt::format("INTERRUPTED after {} cases", result.cases.size())};
  if (tried == 0) return {Severity::kDoubtful, "NOTHING WAS TRIED" + rest};
  return {Severity::kGood, fmt::format("PASSED: {0} of {0} cases{1}", tried, rest)};
}

std::string to_text(const DrillResult& result, const Colorizer& colorize) {
  std::vector<std::vector<std::string>> rows{{kScorecardTitles.begin(), kScorecardTitles.end()}};
  std::ranges::transform(result.cases, std::back_inserter(rows), cells_of);
  std::string text = summary_line(result) + "\n\n";
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t column = 0; column < kScorecardTitles.size(); ++column) {
      std::size_t width = 0;
      for (const auto& cells : rows) width = std::max(width, cells[column].size());
      const std::string cell =
          fmt::format("  {:<{}}", printable(rows[row][column]), column + 1 < kScorecardTitles.size() ? width : 0);
      text += row > 0 && column == 1 ? colorize(severity_of(result.cases[row - 1]), cell) : cell;
    }
    text += '\n';
  }
  for (const CaseScore& score : result.cases) {
    if (score.passed != true)
      text += fmt::format("\n{}\n{}", colorize(severity_of(score), printable(score.name)),
                          wrapped(printable(score.why), "  "));
  }
  const auto [severity, verdict] = verdict_of(result);
  return fmt::format("{}\n{}\n", text, colorize(severity, verdict));
}

std::string to_json(const DrillResult& result) {
  const RunResult& run = result.reference.result;
  Json cases = Json::array();
  for (const CaseScore& score : result.cases) cases.push_back(json_of_case(score));
  return dump({{"version", kJsonVersion},
               {"reference",
                {{"steps", run.steps.completed},
                 {"duration_s", to_seconds(length_of(run))},
                 {"is_deterministic", or_null(result.is_deterministic)},
                 {"ranks", run.script.course.value().ranks.size()},
                 {"checkpoints", run.script.course->saves.size()},
                 {"ended", run.script.ended_with.has_value()}}},
               {"command", masked(fmt::format("{}", fmt::join(result.command, " ")))},
               {"measured", run.provenance},
               {"patience_s", to_seconds(result.patience)},
               {"complete", result.is_complete},
               {"cases", cases},
               {"warnings", result.warnings},
               {"passed", verdict_of(result).first == Severity::kGood}});
}

std::string to_junit(const DrillResult& result) {
  std::vector<TestCase> tests;
  tests.reserve(result.cases.size());
  for (const CaseScore& score : result.cases)
    tests.push_back({score.name, score.passed ? (*score.passed ? "" : "failure") : "skipped", score.why});
  if (!result.is_complete) tests.push_back({"the drill", "error", "it ended early"});
  return to_junit(tests);
}

}  // namespace faultline
