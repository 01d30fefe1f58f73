#include "faultline/runner/study/study.hpp"

#include "faultline/config/write.hpp"
#include "faultline/runner/study/rehearsal.hpp"
#include "faultline/runner/study/row.hpp"
#include "faultline/support/fingerprint.hpp"

namespace faultline {
namespace {

std::string key_of(const Scenario& scenario) {
  std::string key = "point " + to_json(scenario);
  if (const std::optional<FailureTrace>& trace = scenario.study.value().failures.trace) {
    key += to_string(trace->length);
    for (const Failure& failure : trace->failures)
      key += fmt::format(" {} {} {} {}", failure.at.count(), failure.kind->name, failure.rank,
                         failure.repair.count());
  }
  return fingerprint_of(key);
}

std::vector<std::string> warnings_of(const Scenario& scenario) {
  const StudySettings& study = scenario.study.value();
  std::vector<std::string> warnings;
  if (study.trials == 1)
    warnings.emplace_back("one trial says nothing of the scatter, so its interval is no interval");
  if (!scenario.faults.empty())
    warnings.emplace_back("a study draws its own failures, and leaves out the file's faults");
  if (!scenario.workload.checkpoint && !study.recovery.policy->keeps_state)
    warnings.emplace_back("the workload has no checkpoint, so each restart goes back to the very beginning");
  if (const auto warning = study.recovery.policy->warning;
      warning != nullptr && !warning(scenario.cluster).empty())
    warnings.emplace_back(warning(scenario.cluster));
  if (const std::optional<FailureTrace>& trace = study.failures.trace) {
    if (trace->length < scaled(study.horizon, 0.99))
      warnings.push_back(
          fmt::format("the trace ends after {:.1f} days, and the rest of the horizon has none of its failures",
                      ratio(trace->length, 24h)));
    if (!trace->population)
      warnings.push_back(
          fmt::format("the trace is taken to have watched {} nodes; if it did not, set study.failures.trace_nodes",
                      std::max(trace->servers, scenario.cluster.nodes())));
  }
  return warnings;
}

}  // namespace

StudyResult run_study(const std::vector<Point>& points, const StudyOptions& options) {
  StudyResult result{.name = points.front().scenario.name, .shard = options.shard};
  std::map<std::size_t, std::string> keys;  // of this shard's points
  for (std::size_t number = 0; number < points.size(); ++number) {
    const std::string key = key_of(points[number].scenario);
    if (result.shard) result.shard->whole = fingerprint_of(result.shard->whole + key);
    if (!options.shard || options.shard->holds(number)) keys[number] = key;
    for (const std::string& warning : warnings_of(points[number].scenario)) {
      if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
    }
  }

  // A point needs diagnoses, which need a step time: each round runs what can be run by then.
  ResultCache cache(options.folder);
  try {
    while (!result.interrupted) {
      for (const auto& [number, key] : keys) {
        const Scenario& scenario = points[number].scenario;
        if (cache.find(key) != nullptr) continue;
        if (const std::optional<Rehearsed> rehearsed = rehearse(scenario, cache))
          cache.ask(key, fmt::format("point {}", number),
                    [&scenario, rehearsed] { return sample_row(scenario, *rehearsed); });
      }
      const std::size_t tasks = cache.wanted();
      if (tasks == 0) break;
      const auto show = [&](std::size_t done) {
        if (options.on_progress) options.on_progress(done, tasks);
      };
      show(0);
      result.interrupted = !cache.work(options.jobs, show);
    }
  } catch (const std::runtime_error&) {
    result.error = std::current_exception();
  }

  for (const auto& [number, key] : keys) {
    if (const Json* row = cache.find(key)) {
      result.rows.push_back({{"point", number}, {"params", value_of(points[number].params)}});
      result.rows.back().update(*row);
    }
  }
  return result;
}

BestPoint best_point(const std::vector<Json>& rows) {
  const auto all_have = [&](const char* key) {
    return std::ranges::none_of(rows, [&](const Json& row) { return row.at(key).is_null(); });
  };
  const char* work = all_have("tokens") ? "tokens" : "steps";
  const bool is_by_cost = all_have("cost");
  const auto merit = [&](const Json& row) {
    return row.at(work).get<double>() /
           (is_by_cost ? row.at("cost").at("total") : row.at("horizon_s")).get<double>();
  };
  return {static_cast<std::size_t>(std::ranges::max_element(rows, {}, merit) - rows.begin()), is_by_cost};
}

}  // namespace faultline
