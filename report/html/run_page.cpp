// The pages of `run` and `diagnose`.
#include "faultline/report/html.hpp"
#include "faultline/report/html/causes.hpp"
#include "faultline/report/html/timeline.hpp"
#include "faultline/report/wording.hpp"

namespace faultline {
namespace html {
namespace {

constexpr std::size_t kMostStatements = 8;

Markup lines_of(const std::vector<std::string>& lines) {
  Markup all;
  for (const std::string& line : lines) all += fill("{}\n", line);
  return all;
}

Markup paragraphs_of(const std::vector<Statement>& statements) {
  Markup all;
  for (const Statement& statement : std::span(statements).first(std::min(statements.size(), kMostStatements))) {
    all += fill("<p><strong>{}</strong> {}<br>{}</p>\n", statement.headline,
                statement.judgement.empty() ? Markup{} : badge(statement.severity, statement.judgement),
                statement.evidence);
    for (const RankStack& stack : statement.stacks)
      all += fill("<details{}><summary>{}</summary><pre>{}</pre></details>\n", stack.is_culprit ? " open" : "",
                  describe(stack), lines_of(stack.frames));
  }
  if (statements.size() > kMostStatements)
    all += fill("<p>And {} more, which result.json has.</p>\n", statements.size() - kMostStatements);
  return all;
}

Markup imbalances_of(const Insights& insights) {
  std::vector<Statement> statements;
  statements.reserve(insights.imbalances.size());
  for (const Imbalance& each : insights.imbalances) statements.push_back({headline(each), each.evidence});
  return paragraphs_of(statements);
}

Markup findings_of(const DetectorResult& detector) {
  Markup findings = paragraphs_of(statements_of(detector));
  for (const RightAnswer& answer : detector.score.missed)
    findings += fill("<p><strong>{} on {}</strong> {}</p>\n", name_of(answer.fault_class),
                     describe_ranks(answer.ranks), badge(Severity::kBad, "MISSED"));
  return findings;
}

std::ptrdiff_t right_diagnoses(const DetectorResult& detector) {
  return std::ranges::count(detector.score.verdicts, Verdict::Kind::kRight, &Verdict::kind);
}

bool is_exact(const DetectorResult& detector) {
  return detector.score.missed.empty() && right_diagnoses(detector) == std::ssize(detector.diagnoses);
}

std::pair<Severity, std::string> verdict_of(const RunResult& result) {
  if (!result.backend_failure.empty()) return {Severity::kBad, "BROKEN: " + result.backend_failure};
  if (!result.is_scored) {
    const std::vector<Diagnosis>& all = result.detectors.front().diagnoses;
    const auto open = std::ranges::find_if(all, [](const Diagnosis& diagnosis) { return !diagnosis.cleared_at; });
    if (open != all.end()) return {Severity::kBad, headline(*open, false)};
    return all.empty() ? std::pair(Severity::kGood, "No fault was found")
                       : std::pair(Severity::kDoubtful, "Every fault has cleared");
  }
  if (result.interrupted) return {Severity::kDoubtful, "INTERRUPTED after " + approximately(result.duration)};
  if (const auto judgements = judgements_of(result); !judgements.empty()) {
    const auto& [is_met, words] = judgements.back();
    return {is_met ? Severity::kGood : Severity::kBad, (is_met ? "PASSED: " : "FAILED: ") + words};
  }
  if (result.detectors.empty()) return {Severity::kPlain, "No detector was run"};
  const DetectorResult& first = result.detectors.front();
  if (!is_exact(first)) return {Severity::kDoubtful, first.name + " was not exactly right"};
  return {Severity::kGood,
          first.name + (first.diagnoses.empty() ? " rightly raised no alarm" : " named every fault")};
}

Markup side_by_side(const RunResult& result) {
  std::vector<Row> rows;
  for (const DetectorResult& detector : result.detectors) {
    DetectorResult brief = detector;
    for (Diagnosis& diagnosis : brief.diagnoses) diagnosis.stacks.clear();
    const Markup findings = findings_of(brief);
    rows.push_back({fill("<strong>{}</strong>", detector.name),
                    is_exact(detector) ? badge(Severity::kGood, "yes") : badge(Severity::kBad, "no"),
                    fill("{}&nbsp;of&nbsp;{}", right_diagnoses(detector), detector.diagnoses.size()),
                    fill("{}", detector.score.missed.size()),
                    findings.source.empty() ? text("nothing") : findings});
  }
  return section("The detectors side by side",
                 table({"Detector", "Exact", "Right", "Missed", "What it said"}, rows));
}

}  // namespace
}  // namespace html

std::string to_html(const RunResult& result) {
  const std::vector<Diagnosis> diagnoses =
      result.detectors.empty() ? std::vector<Diagnosis>{} : result.detectors.front().diagnoses;
  std::vector<html::Mark> marks;
  std::vector<std::string> events{"Steps: " + steps_line(result)};
  if (const std::string lost = losses_line(result); !lost.empty()) events.push_back("Lost: " + lost);
  if (const std::string fate = fate_line(result); !fate.empty()) events.push_back("The job " + fate);
  for (const Injected& fault : result.injected) {
    events.push_back("Injected: " + describe(fault));
    if (fault.at > result.duration) continue;
    marks.push_back({"fault", fmt::format("{} on {}", fault.kind, describe_ranks(fault.ranks)), fault.at,
                     fault.end <= result.duration ? std::optional(fault.end) : std::nullopt});
  }
  html::add_marks(diagnoses, marks);
  for (const Recovery& recovery : result.recoveries.value_or(std::vector<Recovery>{})) {
    events.push_back("Recovery: " + describe(recovery));
    marks.push_back(
        {"recovery", std::string(recovery.policy), recovery.at, recovery.resumed_at.value_or(result.duration)});
  }

  html::Page page{.title = result.scenario,
                  .subtitle = summary_line(result),
                  .reasons = html::bullets(result.failures),
                  .warnings = result.warnings};
  std::tie(page.severity, page.verdict) = html::verdict_of(result);
  if (!result.detectors.empty()) {
    page.reasons += html::findings_of(result.detectors.front());
    page.reasons += html::imbalances_of(result.detectors.front().insights);
  }
  page.body += html::step_times(result.steps.log, marks, result.duration);
  page.body += html::heat_map(result.timeline.value(), diagnoses, marks);
  page.body += html::chains_of_waits(result.timeline.value(), diagnoses);
  if (result.is_scored) page.body += html::side_by_side(result);
  page.body += html::section("The run", html::bullets(events));
  return html::render(page);
}

std::string to_html(const DiagnoseResult& result) {
  const std::vector<Diagnosis>& diagnoses = result.diagnoses;
  html::Page page{.title = result.detector,
                  .subtitle = summary_line(result),
                  .severity = Severity::kGood,
                  .verdict = "No fault was found",
                  .warnings = result.warnings};
  if (!result.warnings.empty()) {
    page.severity = Severity::kDoubtful;
    page.verdict += " in what could be read";
  }
  if (result.outcome >= JobOutcome::kCancelled) page.verdict = "The job was stopped before it showed any fault";
  if (!diagnoses.empty()) {
    page.severity = Severity::kBad;
    page.verdict = headline(diagnoses.front(), false) +
                   (diagnoses.size() > 1 ? fmt::format(", and {} more", diagnoses.size() - 1) : "");
  }
  std::vector<Statement> statements;
  statements.reserve(diagnoses.size());
  for (const Diagnosis& diagnosis : diagnoses)
    statements.push_back({headline(diagnosis, result.has_times()), diagnosis.evidence});
  page.reasons = html::paragraphs_of(statements);
  page.reasons += html::imbalances_of(result.insights);

  const RunTimeline& timeline = result.timeline.value();
  std::vector<html::Mark> marks;
  html::add_marks(diagnoses, marks);
  if (result.causes) page.body += html::causes_of(*result.causes);
  if (result.has_times()) page.body += html::step_times(timeline.steps, marks, result.length);
  page.body += html::heat_map(timeline, diagnoses, marks);
  page.body += html::chains_of_waits(timeline, diagnoses);
  return html::render(page);
}

}  // namespace faultline
