#include "faultline/report/junit.hpp"

#include <fmt/core.h>

#include "faultline/report/printable.hpp"
#include "faultline/report/suite.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

std::string to_junit(const std::vector<TestCase>& tests) {
  std::string cases;
  for (const TestCase& test : tests) {
    cases += fmt::format(R"(    <testcase classname="faultline" name="{}")", markup_text(as_utf8(test.name)));
    cases += test.outcome.empty()
                 ? "/>\n"
                 : fmt::format(">\n      <{0} message=\"{1}\">{2}</{0}>\n    </testcase>\n", test.outcome,
                               markup_text(as_utf8(test.message)), markup_text(as_utf8(test.details)));
  }
  const auto count = [&](std::string_view outcome) {
    return std::ranges::count(tests, outcome, &TestCase::outcome);
  };
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}")", tests.size(), count("failure"), count("error"));
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite name="faultline" {0} skipped="{1}">
{2}  </testsuite>
</testsuites>
)",
                     counts, count("skipped"), cases);
}

std::string to_junit(const SuiteResult& result) {
  std::multimap<std::string, const Regression*> regressions;
  for (const Regression& regression : result.regressions) regressions.emplace(regression.case_name, &regression);
  std::vector<TestCase> tests;
  for (const CaseOutcome& outcome : result.outcomes) {
    std::string reasons;
    for (const std::string& failure : outcome.failures) reasons += failure + ". ";
    for (auto [entry, end] = regressions.equal_range(outcome.name); entry != end; ++entry) {
      if (!entry->second->detector.empty())
        reasons += fmt::format("{} {}. ", entry->second->detector, entry->second->reason);
    }
    tests.push_back(
        {outcome.name, reasons.empty() ? "" : "failure", reasons.substr(0, reasons.size() - 1), outcome.replay});
  }
  if (!result.is_complete()) tests.push_back({"the suite", "error", "it ended early"});
  return to_junit(tests);
}

}  // namespace faultline
