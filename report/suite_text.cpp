#include <fmt/core.h>

#include "faultline/core/statistics.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/report/suite.hpp"
#include "faultline/report/wording.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostMissesShown = 10;

std::string seconds_with_interval(const Estimate& estimate) {
  return fmt::format("{:.1f} ({:.1f} to {:.1f})", estimate.value, estimate.low, estimate.high);
}

std::string number_or_dash(const std::optional<double>& number) {
  return number ? fmt::format("{:.3g}", *number) : "-";
}

std::string class_table(const DetectorSummary& summary) {
  constexpr auto kClasses = names_of(FaultClass{});
  std::vector<std::string> columns(kClasses.begin(), kClasses.end());
  columns.emplace_back("none");
  std::string text = "  truth \\ said";
  for (const std::string& column : columns) text += fmt::format("{:>5}", column == "undetermined" ? "?" : column);
  text += fmt::format("  {:<24}{:<7}{:<24}{}\n", "exact runs", "found", "median latency, s", "95th percentile");
  for (const auto& [truth, row] : summary.confusion) {
    text += fmt::format("  {:<12}", truth);
    for (const std::string& column : columns)
      text += fmt::format("{:>5}", row.contains(column) ? std::to_string(row.at(column)) : ".");
    if (const auto of_class = summary.classes.find(truth); of_class != summary.classes.end()) {
      text += fmt::format("  {:<24}{:<7}", share_with_interval(of_class->second.exact),
                          fmt::format("{:.0f}%", 100 * of_class->second.found.value));
      if (const auto& latency = of_class->second.latency)
        text +=
            fmt::format("{:<24}{}", seconds_with_interval(latency->median), seconds_with_interval(latency->p95));
    }
    text += '\n';
  }
  return text;
}

std::string text_of(const DetectorSummary& summary) {
  std::string text = fmt::format("\n{}\n  exact in {} of {} {} runs\n", printable(summary.name),
                                 share_with_interval(summary.exact),
                                 summary.faulty_runs > 0 ? summary.faulty_runs : summary.healthy_runs,
                                 summary.faulty_runs > 0 ? "faulty" : "healthy");
  for (const DetectorSummary::Share& share : summary.shares) {
    if (share.estimate) text += fmt::format("    {:<24}{}\n", share.title, share_with_interval(*share.estimate));
  }
  if (summary.wrong_accusations) text += fmt::format("  {} wrong accusations\n", *summary.wrong_accusations);
  if (summary.first_alarm)
    text += fmt::format("  a hang's first alarm after a median {:.1f} s\n", summary.first_alarm->median.value);
  if (const std::optional<Estimate>& rate = summary.false_alarms_per_hour) {
    text += fmt::format("  {} false alarms in {:.3g} healthy hours: {:.3g} an hour ({:.3g} to {:.3g})\n",
                        summary.false_alarms, summary.healthy_hours, rate->value, rate->low, rate->high);
  }
  text += class_table(summary);
  if (!summary.kinds.empty())
    text += fmt::format("  {:<14}{:>14}{:>14}{:>18}  {}\n", "strength of", "weakest tried", "weakest seen",
                        "strongest missed", "exact in the weakest quarter");
  for (const auto& [kind, of_kind] : summary.kinds) {
    text += fmt::format("  {:<14}{:>14.3g}{:>14}{:>18}  {}\n", kind, of_kind.weakest_tried,
                        number_or_dash(of_kind.weakest_seen), number_or_dash(of_kind.strongest_missed),
                        share_with_interval(of_kind.exact_in_weakest_quarter));
  }
  return text;
}

std::string entry(const std::string& name, const std::string& what, const std::string& replay) {
  return fmt::format("  {}: {}\n    {}\n", printable(name), printable(what), printable(replay));
}

std::string text_of(const BlindSpots& spots) {
  std::string text =
      fmt::format("\nThe weakest faults that the first detector names\n  {:<16}{:>10}{:>10}{:>12}  {}\n", "kind",
                  "median", "worst", "jobs seen", "measure");
  for (const BlindSpots::Weakest& each : spots.weakest) {
    const std::vector<double>& all = each.strengths;
    text += fmt::format("  {:<16}{:>10}{:>10}{:>12}  {}\n", each.kind,
                        number_or_dash(all.empty() ? std::nullopt : std::optional(median(all))),
                        number_or_dash(all.empty() ? std::nullopt : std::optional(all.back())),
                        fmt::format("{} of {}", all.size(), each.jobs), each.measure);
  }
  if (!spots.smallest) return text + "\nIt names the class and ranks of every case.\n";
  const BlindSpots::Smallest& smallest = *spots.smallest;
  return text + fmt::format(
                    "\nThe smallest scenario that it gets wrong has {} ranks, and comes from {}.\n"
                    "  It said {}, where {} is right. --out writes it as smallest.yaml.\n",
                    smallest.ranks, printable(smallest.from_case),
                    smallest.said.empty() ? "nothing" : printable(smallest.said),
                    smallest.truth.empty() ? "nothing" : smallest.truth);
}

std::string section(std::string_view title, const std::string& entries) {
  return entries.empty() ? "" : fmt::format("\n{}\n{}", title, entries);
}

}  // namespace

std::string_view verdict_of(const SuiteResult& result) {
  if (!result.is_complete()) return "INCOMPLETE";
  return result.passed() ? "PASSED" : "FAILED";
}

std::string to_text(const SuiteResult& result, const Colorizer& colorize) {
  std::string text = fmt::format("{}. Brackets hold 95% confidence intervals.\n", summary_line(result.outcomes));
  for (const DetectorSummary& summary : result.detectors) text += text_of(summary);

  std::string misses;
  std::string failures;
  std::size_t missed = 0;
  for (const CaseOutcome& outcome : result.outcomes) {
    for (const std::string& failure : outcome.failures) failures += entry(outcome.name, failure, outcome.replay);
    if (outcome.detectors.empty() || outcome.detectors.front().is_exact || ++missed > kMostMissesShown) continue;
    misses += entry(outcome.name, describe_miss(outcome, outcome.detectors.front()), outcome.replay);
  }
  if (missed > kMostMissesShown)
    misses += fmt::format("  and {} more, which --json lists\n", missed - kMostMissesShown);
  std::string regressions;
  for (const Regression& regression : result.regressions)
    regressions += entry(regression.case_name,
                         regression.detector + (regression.detector.empty() ? "" : " ") + regression.reason,
                         regression.replay);
  text += section("Where the first detector is not exact", misses) + section("Failures", failures) +
          section("Regressions", regressions);
  if (result.blind_spots) text += text_of(*result.blind_spots);
  return fmt::format("{}\n{}\n", text,
                     colorize(result.passed() ? Severity::kGood : Severity::kBad, verdict_of(result)));
}

}  // namespace faultline
