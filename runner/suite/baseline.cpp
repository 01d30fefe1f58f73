#include "faultline/runner/suite/baseline.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/runner/suite/outcome_json.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {
namespace {

constexpr int kBaselineVersion = 1;
constexpr Bytes kLargestBaseline{256 << 20};

// A change to the model moves a diagnosis by a report or two, which is no regression.
constexpr double kLatencyFactor = 1.25;
constexpr double kLatencySlack = 2;

std::size_t exact_answers(const DetectorOutcome& outcome) {
  return std::ranges::count_if(outcome.answers, &AnswerOutcome::is_exact);
}

std::optional<std::string> worsening(const Conduct& now, const Conduct& before, bool is_faulty) {
  if (now.wrong_accusations > before.wrong_accusations)
    return fmt::format("makes {} wrong accusations, and made {}", now.wrong_accusations, before.wrong_accusations);
  for (const ConductColumn& column : kConductColumns) {
    if (is_faulty && column.loss != nullptr && before.*column.holds && !(now.*column.holds)) return column.loss;
  }
  return std::nullopt;
}

std::optional<std::string> worsening(const CaseOutcome& run, const DetectorOutcome& now,
                                     const DetectorOutcome& before) {
  const std::string said = now.said.empty() ? "nothing" : now.said;
  if ((before.is_exact && !now.is_exact) || (!now.is_exact && exact_answers(now) < exact_answers(before)))
    return fmt::format("now says {}, where {} is right", said, run.is_faulty() ? run.truth : "nothing");
  if (now.false_alarms > before.false_alarms)
    return fmt::format("raises {} false alarms, and raised {}", now.false_alarms, before.false_alarms);
  if (now.conduct && before.conduct) {
    if (auto reason = worsening(*now.conduct, *before.conduct, run.is_faulty())) return reason;
  } else if (now.strays.size() > before.strays.size()) {
    return fmt::format("makes {} diagnoses of no fault, and made {}", now.strays.size(), before.strays.size());
  }
  // The first release stored a negative latency for a fault that was seen before the job met it.
  if (before.is_exact && now.latency && before.latency &&
      *now.latency > std::max(*before.latency, 0.0) * kLatencyFactor + kLatencySlack)
    return fmt::format("takes {:.1f} s, and took {:.1f} s", *now.latency, *before.latency);
  return std::nullopt;
}

}  // namespace

std::string baseline_text(const std::vector<CaseOutcome>& outcomes) {
  std::string text =
      fmt::format(R"({{"format": "{}", "version": {}, "cases": [)", kBaselineFormat, kBaselineVersion);
  for (const CaseOutcome& outcome : outcomes) {
    Json json = json_of(outcome);
    for (const char* unneeded : {"replay", "ranks", "step_s", "healthy_s", "kind", "strength"})
      json.erase(unneeded);
    text +=
        (&outcome == outcomes.data() ? "\n" : ",\n") + json.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return text + "\n]}\n";
}

std::vector<CaseOutcome> read_baseline(const std::string& path) try {
  const Json json = Json::parse(read_file(path, kLargestBaseline));
  if (!json.is_object() || json.value("format", "") != kBaselineFormat)
    throw InputError(path + " is not a baseline; make one with --write-baseline");
  if (const int version = json.at("version"); version > kBaselineVersion)
    throw InputError(fmt::format("{} has version {}, and this release reads version {}; use a newer faultline",
                                 path, version, kBaselineVersion));
  std::vector<CaseOutcome> outcomes;
  for (const Json& entry : json.at("cases")) outcomes.push_back(outcome_from(entry));
  return outcomes;
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{} is not a baseline, or is damaged: {}", path, error.what()));
}

bool is_of_first_release(const CaseOutcome& stored) {
  return std::ranges::any_of(stored.detectors, [](const DetectorOutcome& detector) { return !detector.conduct; });
}

std::vector<Regression> regressions_of(const CaseOutcome& now, const CaseOutcome& before) {
  std::vector<Regression> regressions;
  for (const DetectorOutcome& earlier : before.detectors) {
    const DetectorOutcome* later = now.detector(earlier.name);
    if (const auto reason = later == nullptr ? "is no longer run" : worsening(now, *later, earlier))
      regressions.push_back({now.name, earlier.name, *reason, now.replay});
  }
  if (regressions.empty() && before.failures.empty() && !now.failures.empty())
    regressions.push_back({now.name, "", now.failures.front(), now.replay});
  return regressions;
}

}  // namespace faultline
