#include <fmt/ranges.h>

#include "faultline/report/drill.hpp"
#include "faultline/report/html/timeline.hpp"
#include "faultline/report/wording.hpp"
#include "faultline/support/secrets.hpp"

namespace faultline {
namespace html {
namespace {

constexpr std::size_t kShownOutput = 6000;

Markup timeline_of(const CaseScore& score) {
  const RunResult& run = score.run.value().result;
  std::vector<Mark> marks;
  for (const Injected& fault : run.injected) {
    if (fault.first_effect)
      marks.push_back(
          {"fault", fmt::format("{} on {}", fault.kind, describe_ranks(fault.ranks)), *fault.first_effect});
  }
  if (!run.detectors.empty()) add_marks(run.detectors.front().diagnoses, marks);
  for (const Recovery& recovery : run.recoveries.value_or(std::vector<Recovery>{}))
    marks.push_back({"recovery", "the job's own", recovery.at, recovery.resumed_at.value_or(run.duration)});
  const std::string& output = score.run->output;
  Markup all = steps_done(run.script.course.value().progress, marks, run.duration);
  all += fill("<details><summary>The end of its output</summary><pre>{}</pre></details>\n",
              output.substr(output.size() - std::min(output.size(), kShownOutput)));
  return all;
}

}  // namespace
}  // namespace html

std::string to_html(const DrillResult& result) {
  html::Page page{
      .title = "drill",
      .subtitle = summary_line(result),
      .reasons = html::fill("<p><code>{}</code></p>\n", masked(fmt::format("{}", fmt::join(result.command, " ")))),
      .warnings = result.warnings};
  std::tie(page.severity, page.verdict) = verdict_of(result);
  std::vector<html::Row> rows;
  html::Markup cases;
  for (const CaseScore& score : result.cases) {
    const std::vector<std::string> cells = cells_of(score);
    std::ranges::transform(cells, std::back_inserter(rows.emplace_back()), html::text);
    rows.back()[1] = html::badge(severity_of(score), cells[1]);
    cases += html::section(score.name, html::fill("<p>{} {}</p>\n{}", rows.back()[1], score.why,
                                                  score.run ? html::timeline_of(score) : html::Markup{}));
  }
  page.body = html::section("Scorecard", html::table({kScorecardTitles.begin(), kScorecardTitles.end()}, rows));
  page.body += cases;
  return html::render(page);
}

}  // namespace faultline
