#include "faultline/experiment/suite/suite.hpp"

#include <set>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/experiment/fingerprint.hpp"
#include "faultline/experiment/json_value.hpp"
#include "faultline/experiment/parallel.hpp"
#include "faultline/experiment/scenario/write.hpp"
#include "faultline/experiment/suite/outcome_json.hpp"

namespace faultline {
namespace {

/// As a baseline would store it, which matters for a name that is not UTF-8.
std::string stored(const std::string& name) {
  return Json::parse(Json(name).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string run_case(const Case& to_run) {
  const RunResult result = run_scenario(to_run.scenario);
  CaseOutcome outcome = outcome_of(to_run.scenario, result);
  if (!result.backend_failure.empty()) outcome.failures.push_back(result.backend_failure);
  outcome.name = to_run.name;
  outcome.replay = to_run.replay;
  return json_of(outcome).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<std::string> compare_names(const std::vector<Case>& cases, const std::vector<CaseOutcome>& baseline) {
  std::set<std::string> unused;
  for (const CaseOutcome& outcome : baseline) unused.insert(outcome.name);
  std::vector<std::string> unknown;
  for (const Case& each : cases) {
    if (unused.erase(stored(each.name)) == 0) unknown.push_back(each.name);
  }
  if (unknown.size() == cases.size())
    throw InputError(
        "the baseline has none of these cases, so it could find no regression; make it anew with "
        "--write-baseline");
  std::vector<std::string> warnings;
  if (!unknown.empty())
    warnings.push_back(
        fmt::format("cases that are not in the baseline: {}, such as {}", unknown.size(), unknown.front()));
  if (!unused.empty())
    warnings.push_back(
        fmt::format("cases of the baseline that were not run: {}, such as {}", unused.size(), *unused.begin()));
  return warnings;
}

}  // namespace

SuiteResult run_suite(std::vector<Case> cases, const SuiteOptions& options) {
  SuiteResult result;
  if (options.baseline) result.warnings = compare_names(cases, *options.baseline);
  if (options.shard) {
    result.shard = options.shard;
    for (const Case& each : cases)
      result.shard->whole = fingerprint_of(result.shard->whole + each.name + to_json(each.scenario));
    std::vector<Case> all = std::exchange(cases, {});
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (options.shard->holds(i)) cases.push_back(std::move(all[i]));
    }
  }

  std::map<std::size_t, CaseOutcome> finished;
  try {
    result.interrupted = !run_in_processes(
        cases.size(), options.jobs, [&](std::size_t i) { return run_case(cases[i]); },
        [&](std::size_t i, const std::string& text) {
          finished[i] = outcome_from(Json::parse(text));
          if (options.on_progress) options.on_progress(finished.size(), cases.size());
        },
        [&](std::size_t i) { return fmt::format("'{}'", cases[i].replay); });
  } catch (const std::runtime_error&) {
    result.error = std::current_exception();
  }
  for (auto& [number, outcome] : finished) result.outcomes.push_back(std::move(outcome));
  result.detectors = summarize(result.outcomes);

  std::map<std::string, const CaseOutcome*> earlier;
  if (options.baseline) {
    for (const CaseOutcome& outcome : *options.baseline) earlier[outcome.name] = &outcome;
  }
  for (const CaseOutcome& outcome : result.outcomes) {
    if (earlier.contains(outcome.name))
      std::ranges::move(regressions_of(outcome, *earlier[outcome.name]), std::back_inserter(result.regressions));
  }
  return result;
}

}  // namespace faultline
