// Searches from a suite's own cases. A fault is weakened by bisection until it is missed, and a case that went
// wrong is made smaller for as long as it goes wrong in the same way.
#include "faultline/runner/suite/blind_spots.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "faultline/config/load.hpp"
#include "faultline/config/write.hpp"
#include "faultline/core/error.hpp"
#include "faultline/runner/run/run.hpp"
#include "faultline/runner/suite/outcome_json.hpp"
#include "faultline/support/json_value.hpp"
#include "faultline/support/parallel.hpp"

namespace faultline {
namespace {

constexpr std::size_t kJobsOfAKind = 5;
constexpr int kBisections = 7;
constexpr double kStepDown = 0.2;
// A job in which no fault down to this strength is named rightly is given up.
constexpr double kLastStepDown = 0.5;

struct Interrupted {};

bool is_named_rightly(const CaseOutcome& outcome) {
  const DetectorOutcome& first = outcome.detectors.front();
  return first.is_exact ||
         (outcome.is_faulty() && (first.conduct->has_right_class_and_ranks || first.conduct->names_node));
}

std::vector<CaseOutcome> run_all(const std::vector<Scenario>& scenarios, int jobs) {
  std::vector<CaseOutcome> outcomes(scenarios.size());
  const bool is_whole = run_in_processes(
      scenarios.size(), jobs,
      [&](std::size_t i) { return json_of(outcome_of(scenarios[i], run_scenario(scenarios[i]))).dump(); },
      [&](std::size_t i, const std::string& text) { outcomes[i] = outcome_from(Json::parse(text)); },
      [&](std::size_t i) { return fmt::format("a variant of '{}'", scenarios[i].name); });
  if (!is_whole) throw Interrupted{};
  return outcomes;
}

/// A hang that can end by itself is weaker the sooner it does.
bool can_be_weakened(const FaultKind& kind) {
  return kind.slowed_by != nullptr ||
         (!kind.is_of_start && (kind.site == Site::kStall || kind.site == Site::kLink));
}

/// One job's search, between a fault that nobody could see, at 0, and a blatant one, at 1.
struct Bisection {
  Scenario scenario;
  Duration step{};
  double missed = 0;
  std::optional<double> seen;
  double strongest = 1;  ///< lowered until it is seen, as a very slow rank is taken for a hung one

  double next() const { return seen ? (missed + *seen) / 2 : strongest; }

  Scenario at(double place) const {
    Scenario variant = scenario;
    Fault& fault = variant.faults.front();
    if (fault.kind->slowed_by == nullptr) {
      fault.lasts = from_seconds(std::pow(60.0, place));
      return variant;
    }
    const SettingValues slowed = fault.kind->slowed_by(1 + 0.005 * std::pow(800.0, place), step);
    for (const Setting& setting : fault.kind->settings) {
      if (slowed.number(setting) != SettingValues{}.number(setting))
        fault.settings.set(setting.name, slowed.number(setting));
    }
    return variant;
  }

  double strength() const {
    const Fault fault = at(seen.value()).faults.front();
    return fault.kind->slowed_by == nullptr ? to_seconds(fault.lasts.value())
                                            : fault.kind->strength.of(fault.settings);
  }
};

std::vector<BlindSpots::Weakest> find_weakest(const std::vector<Case>& cases,
                                              const std::vector<CaseOutcome>& outcomes, int jobs) {
  std::map<std::string, BlindSpots::Weakest> by_kind;
  std::vector<Bisection> searches;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Scenario& scenario = cases[i].scenario;
    if (scenario.faults.size() != 1 || !outcomes[i].is_faulty()) continue;
    const FaultKind& kind = *scenario.faults.front().kind;
    if (!can_be_weakened(kind)) continue;
    BlindSpots::Weakest& weakest = by_kind[std::string(kind.name)];
    if (weakest.jobs == kJobsOfAKind) continue;
    weakest = {std::string(kind.name), std::string(kind.slowed_by != nullptr ? kind.strength.title : "length, s"),
               weakest.jobs + 1};
    searches.push_back({scenario, from_seconds(outcomes[i].step_time.value_or(1))});
  }
  for (int round = 0; round <= kBisections; ++round) {
    std::vector<Scenario> variants(searches.size());
    std::ranges::transform(searches, variants.begin(), [](const Bisection& each) { return each.at(each.next()); });
    const std::vector<CaseOutcome> tried = run_all(variants, jobs);
    for (std::size_t i = 0; i < searches.size(); ++i) {
      const double place = searches[i].next();
      if (tried[i].is_faulty() && is_named_rightly(tried[i])) {
        searches[i].seen = place;
      } else if (searches[i].seen) {
        searches[i].missed = place;
      } else {
        searches[i].strongest -= kStepDown;
      }
    }
    std::erase_if(searches, [](const Bisection& each) { return !each.seen && each.strongest < kLastStepDown; });
  }
  for (const Bisection& search : searches)
    by_kind[std::string(search.scenario.faults.front().kind->name)].strengths.push_back(search.strength());
  std::vector<BlindSpots::Weakest> all;
  for (auto& [name, weakest] : by_kind) {
    std::ranges::sort(weakest.strengths);
    all.push_back(std::move(weakest));
  }
  return all;
}

/// Those that are valid, and differ from it.
std::vector<Scenario> simplifications_of(const Scenario& scenario) {
  std::vector<std::string> changes{fmt::format("cluster.nodes={}", scenario.cluster.nodes() / 2),
                                   fmt::format("cluster.nodes={}", scenario.cluster.nodes() - 1),
                                   "workload.noise={jitter: 0%}", "telemetry.loss=0%", "telemetry.clock_skew=0s"};
  for (const char* noise : {"network", "sequence_imbalance", "expert_imbalance", "gpu_spread", "jitter"})
    changes.push_back(fmt::format("workload.noise.{}=0%", noise));
  const std::string text = to_yaml(scenario);
  std::vector<Scenario> simpler;
  for (const std::string& change : changes) {
    try {
      Scenario variant = parse_scenario(text, scenario.name, {change});
      if (to_yaml(variant) != text) simpler.push_back(std::move(variant));
    } catch (const InputError&) {
      continue;  // the job does not fit the smaller cluster, or the fault lies outside it
    }
  }
  for (std::size_t i = 0; scenario.faults.size() > 1 && i < scenario.faults.size(); ++i) {
    std::vector<Fault>& faults = simpler.emplace_back(scenario).faults;
    faults.erase(faults.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return simpler;
}

std::optional<BlindSpots::Smallest> find_smallest(const std::vector<Case>& cases,
                                                  const std::vector<CaseOutcome>& outcomes, int jobs) {
  std::optional<std::size_t> wrong;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (!is_named_rightly(outcomes[i]) && (!wrong || outcomes[i].ranks < outcomes[*wrong].ranks)) wrong = i;
  }
  if (!wrong) return std::nullopt;
  Scenario scenario = cases[*wrong].scenario;
  scenario.expect.reset();
  CaseOutcome outcome = outcomes[*wrong];
  const auto errs_alike = [&](const CaseOutcome& other) {
    return !is_named_rightly(other) && other.is_faulty() == outcome.is_faulty() &&
           other.detectors.front().said.empty() == outcome.detectors.front().said.empty();
  };
  for (;;) {
    const std::vector<Scenario> simpler = simplifications_of(scenario);
    const std::vector<CaseOutcome> tried = run_all(simpler, jobs);
    const auto found = std::ranges::find_if(tried, errs_alike);
    if (found == tried.end()) break;
    scenario = simpler[found - tried.begin()];
    outcome = *found;
  }
  return BlindSpots::Smallest{cases[*wrong].name, outcome.ranks, outcome.truth, outcome.detectors.front().said,
                              to_yaml(scenario)};
}

}  // namespace

std::optional<BlindSpots> find_blind_spots(const std::vector<Case>& cases,
                                           const std::vector<CaseOutcome>& outcomes, int jobs) try {
  return BlindSpots{find_weakest(cases, outcomes, jobs), find_smallest(cases, outcomes, jobs)};
} catch (const Interrupted&) {
  return std::nullopt;
}

}  // namespace faultline
