#include "faultline/runner/study/study.hpp"

#include "faultline/runner/study/assumptions.hpp"
#include "faultline/runner/study/rehearsal.hpp"
#include "faultline/runner/study/row.hpp"
#include "faultline/support/fingerprint.hpp"

namespace faultline {
namespace {

std::string key_of(const Scenario& scenario) {
  std::string key = "row " + identity_of(scenario);
  if (const std::optional<FailureTrace>& trace = scenario.study.value().failures.trace) {
    key += to_string(trace->length);
    for (const Failure& failure : trace->failures)
      key += fmt::format(" {} {} {} {}", failure.at.count(), failure.kind->name, failure.rank,
                         failure.repair.count());
  }
  return fingerprint_of(key);
}

}  // namespace

StudyResult run_study(const std::vector<Point>& points, const StudyOptions& options) {
  StudyResult result{.name = points.front().scenario.name, .shard = options.shard};
  std::map<std::size_t, std::string> keys;  // of this shard's points
  for (std::size_t number = 0; number < points.size(); ++number) {
    const std::string key = key_of(points[number].scenario);
    if (result.shard) result.shard->whole = fingerprint_of(result.shard->whole + key);
    if (!options.shard || options.shard->holds(number)) keys[number] = key;
    for (const std::string& warning : warnings_of_study(points[number].scenario)) {
      if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
    }
    if (!fits_in_memory(points[number].scenario))
      result.warnings.push_back(
          fmt::format("point {} does not fit in GPU memory, and is never the best", points[number].number));
  }

  // A point needs diagnoses, which need a step time: each round runs what can be run by then.
  ResultCache cache(options.folder);
  try {
    while (!result.interrupted) {
      for (const auto& [number, key] : keys) {
        const Scenario& scenario = points[number].scenario;
        if (cache.find(key) != nullptr) continue;
        if (const std::optional<Rehearsed> rehearsed = rehearse(scenario, cache))
          cache.ask(key, fmt::format("point {}", number), [&scenario, rehearsed] {
            Json row = sample_row(scenario, *rehearsed);
            row["other_rates"] = sample_other_rates(scenario, *rehearsed);
            return row;
          });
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
      result.rows.push_back({{"point", points[number].number}, {"params", value_of(points[number].params)}});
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
    return std::pair(row.value("fits", true),
                     row.at(work).get<double>() /
                         (is_by_cost ? row.at("cost").at("total") : row.at("horizon_s")).get<double>());
  };
  return {static_cast<std::size_t>(std::ranges::max_element(rows, {}, merit) - rows.begin()), is_by_cost};
}

}  // namespace faultline
