#include "faultline/detectors/analyzer/cpu_stragglers.hpp"

#include <cmath>
#include <map>
#include <utility>

#include <fmt/core.h>

namespace faultline::analyzer {
namespace {

// Ranks that share cores differ by up to this much for seconds on end, as the scheduler has placed them.
constexpr double kLeastFactor = 1.3;

// Without a past to go by, a rank must be this much slower than those with the same program.
constexpr double kLeastFactorToPeers = 1.6;

// The threshold is at least this many typical changes between two windows.
constexpr double kChangesInThreshold = 3;

// Less of the wall time than this is not worth an alarm.
constexpr double kLeastCost = 0.08;

// Ranks that have made no step while another has made this many are not training.
constexpr std::uint64_t kStepsWithoutOthers = 4;

constexpr int kWindowsToRaise = 4;
constexpr int kWindowsToClear = 2;

/// For each value, the median of the others. There must be at least two.
std::vector<double> medians_of_others(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<double> medians;
  medians.reserve(values.size());
  for (const double value : values) {
    const auto other = [&](std::size_t index) { return sorted[index + (value <= sorted[index] ? 1 : 0)]; };
    medians.push_back((other((values.size() - 2) / 2) + other((values.size() - 1) / 2)) / 2);
  }
  return medians;
}

}  // namespace

CpuStragglers::CpuStragglers(const JobView& view, const DetectorSettings& settings)
    : view_(view), settings_(settings), paces_(view.ranks()) {}

void CpuStragglers::observe(const Report& report) {
  // The first step is mostly start-up, so windows begin at its end.
  for (const Milestone& step : report.step_milestones) {
    Pace& pace = paces_[report.rank];
    (pace.start ? pace.latest : pace.start) = step;
  }
}

/// None while the window must stay open.
Ranks CpuStragglers::ranks_in_window() const {
  Ranks ranks;
  bool has_any_run_ahead = false;
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    const Pace& pace = paces_[rank];
    if (!pace.latest) continue;
    ranks.push_back(rank);
    has_any_run_ahead = has_any_run_ahead || pace.latest->position >= pace.start->position + kStepsWithoutOthers;
  }
  return ranks.size() > 1 && (ranks.size() == paces_.size() || has_any_run_ahead) ? ranks : Ranks{};
}

std::vector<CpuStragglers::Effort> CpuStragglers::cut_window(const Ranks& ranks) {
  std::vector<Effort> efforts;
  std::map<int, std::vector<std::size_t>> by_role;
  for (const Rank rank : ranks) {
    Pace& pace = paces_[rank];
    const Duration own = std::max<Duration>(pace.latest->own_time - pace.start->own_time, 1us);
    const auto steps =
        static_cast<double>(std::max<std::uint64_t>(pace.latest->position - pace.start->position, 1));
    by_role[view_.manifest().ranks[rank].role].push_back(efforts.size());
    efforts.push_back(
        {rank, std::log(to_seconds(own) / steps), ratio(own, std::max(pace.latest->at - pace.start->at, own))});
    pace.start = std::exchange(pace.latest, std::nullopt);
  }
  std::vector<double> times(efforts.size());
  std::ranges::transform(efforts, times.begin(), &Effort::time);
  const std::vector<double> others = medians_of_others(times);
  for (std::size_t i = 0; i < efforts.size(); ++i) efforts[i].ratio = times[i] - others[i];
  for (const auto& [role, peers] : by_role) {
    if (peers.size() < 2) continue;
    std::vector<double> theirs(peers.size());
    std::ranges::transform(peers, theirs.begin(), [&](std::size_t i) { return times[i]; });
    const std::vector<double> medians = medians_of_others(theirs);
    for (std::size_t i = 0; i < peers.size(); ++i) efforts[peers[i]].ratio_to_peers = theirs[i] - medians[i];
  }
  return efforts;
}

void CpuStragglers::judge(const Effort& effort, double threshold) {
  const Rank rank = effort.rank;
  Pace& pace = paces_[rank];
  const bool has_past = pace.usual_ratios.size() > 0;
  // A rank is not slow just because the others have become faster.
  const bool has_grown = has_past && effort.time - pace.usual_times.median() >= threshold / 2;
  const double over_past = has_grown ? effort.ratio - pace.usual_ratios.median() : 0;
  const double over_peers = effort.ratio_to_peers.value_or(0);
  const auto exceeds = [&](double share_of_threshold) {
    const auto counts = [&](double excess, double limit) {
      return excess >= share_of_threshold * limit &&
             effort.share * (1 - std::exp(-excess)) >= share_of_threshold * kLeastCost;
    };
    return counts(over_past, threshold) || counts(over_peers, std::max(threshold, std::log(kLeastFactorToPeers)));
  };
  pace.excesses.push(std::max(over_past, over_peers));
  pace.slow_windows = exceeds(1) ? pace.slow_windows + 1 : 0;
  pace.normal_windows = exceeds(0.5) ? 0 : pace.normal_windows + 1;
  if (pace.slow_windows == 1) pace.slow_since = window_began_at_;
  if (pace.normal_windows >= kWindowsToClear) pace.finding.reset();
  if (pace.slow_windows == 0 && !pace.finding) {
    pace.usual_times.push(effort.time);
    pace.usual_ratios.push(effort.ratio);
  }
  if (pace.finding || pace.slow_windows < kWindowsToRaise) return;
  const double factor = std::exp(pace.excesses.quantile_of_last(kWindowsToRaise, 0.5));
  pace.finding =
      Finding{.fault_class = FaultClass::kS1,
              .ranks = {rank},
              .since = pace.slow_since,
              .severity = factor,
              .evidence = as_sentence(fmt::format(
                  "{} takes {:.2f} times as long for a step as {}, not counting waits, in {} windows running; the "
                  "probe cannot "
                  "tell compute from input, so profile it",
                  view_.describe({rank}), factor,
                  over_past >= threshold ? "it used to beside the other ranks" : "its peers", kWindowsToRaise))};
}

Findings CpuStragglers::find(Duration now) {
  if (const Ranks ranks = now - window_began_at_ >= settings_.window ? ranks_in_window() : Ranks{};
      !ranks.empty()) {
    const double noise = changes_.size() > 2 ? kChangesInThreshold * changes_.median() : 0;
    const double threshold = std::max({std::log(kLeastFactor), std::log(settings_.slow_compute), noise});
    std::vector<double> changes;
    for (const Effort& effort : cut_window(ranks)) {
      if (const auto last = std::exchange(paces_[effort.rank].last_ratio, effort.ratio))
        changes.push_back(std::abs(effort.ratio - *last));
      judge(effort, threshold);
    }
    if (!changes.empty()) changes_.push(quantile(changes, 0.5));
    window_began_at_ = now;
  }
  Findings findings;
  for (const Pace& pace : paces_) {
    if (pace.finding) findings.push_back(*pace.finding);
  }
  return findings;
}

}  // namespace faultline::analyzer
