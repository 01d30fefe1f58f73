// Finds ranks that compute slowly. A slow rank makes all others wait, so step times say nothing of who it is. This
// compares own time among ranks that do the same work. A rank that is late in one group only because it has waited
// in another has no more own time than its peers, so the comparison leads straight to the root.
#include "faultline/detectors/analyzer/stragglers.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/format.h>

#include "faultline/detectors/analyzer/statistics.hpp"

namespace faultline::analyzer {
namespace {

// A rank that hardly works in a window is judged by the window's length, or any blip would be a large ratio.
constexpr double kLeastWork = 0.3;
// Where a probe sees no compute, much of the work hides behind overlapped ops.
constexpr double kLeastUnseenWork = 0.7;
// Own time that is inferred from stays drifts by a few percent with the job's waits.
constexpr double kLeastInferredExcess = 0.055;
// A straggler lengthens the step by this share of its excess at least, whereas such a drift costs nothing.
constexpr double kLeastCostShare = 0.2;
// A margin, since the peers that wait for such a rank keep their own ops open for longer too.
constexpr double kWaitPerLongerStay = 1.1;

/// A straggler shows less than its factor, as part of its own time is not compute and the reference is unsure.
double least_excess_of(const DetectorSettings& settings) {
  constexpr double kUnseen = 0.035;
  return std::max(settings.slow_compute - 1 - kUnseen, (settings.slow_compute - 1) / 3);
}

/// GPUs differ a little for good. A few ranks cannot show by how much, so they are allowed more.
double allowance_for(int ranks) { return 0.02 + 0.25 / ranks; }

bool costs_too_little(const Finding& straggler, const Windows& windows) {
  const std::optional<double> cost = windows.cost_since(straggler.since);
  return cost && *cost < kLeastCostShare * (1 - 1 / straggler.severity);
}

template <class Measure>
double median_of(const Ranks& ranks, const std::vector<Effort>& efforts, const Measure& measure,
                 bool rounds_up = false) {
  const double sign = rounds_up ? -1 : 1;
  std::vector<double> values;
  for (const Rank rank : ranks) {
    if (efforts[rank].is_known) values.push_back(sign * std::invoke(measure, efforts[rank]));
  }
  return values.size() < 2 || 2 * values.size() < ranks.size() ? NAN : sign * quantile(values, 0.5);
}

}  // namespace

Stragglers::Stragglers(const JobView& view, const DetectorSettings& settings, SuspectLog& log)
    : view_(view),
      log_(log),
      lateness_(view),
      brief_meter_(view),
      step_meter_(view),
      all_hosts_(1, {least_excess_of(settings), strictness_of(settings)}),
      imbalances_(view) {
  const auto add = [&](Reference reference, float Effort::*measure, bool needs_whole_steps) {
    ExcessTests::Options options{least_excess_of(settings), strictness_of(settings)};
    if (reference != Reference::kPast) options.allowance = allowance_for(view.ranks());
    comparisons_.push_back({reference, measure, needs_whole_steps, {view.manifest().ranks.size(), options}});
  };
  add(Reference::kOps, &Effort::own, false);
  for (const auto measure : {&Effort::own, &Effort::other}) add(Reference::kGroup, measure, false);
  for (const Reference reference : {Reference::kGroup, Reference::kRole, Reference::kPast}) {
    for (const auto measure : {&Effort::own, &Effort::other}) add(reference, measure, true);
  }
}

/// Ranks that meet all the time are at the same point of their step at any moment, so they can be compared in any
/// window. In tensor parallelism they even work on the same samples.
std::vector<int> Stragglers::busiest_groups() const {
  const Manifest& manifest = view_.manifest();
  std::vector<int> groups;
  std::vector<bool> is_covered(view_.ranks());
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    const std::vector<CommunicatorReport>& all = view_.report(rank).communicators;
    if (is_covered[rank] || all.empty()) continue;
    const CommunicatorReport& busiest = *std::ranges::max_element(all, {}, [&](const CommunicatorReport& each) {
      return std::pair(manifest.communicators[each.id].shares_input, each.stays > 0 ? each.stays : each.entered);
    });
    const Ranks& members = manifest.communicators[busiest.id].ranks;
    const auto is_peer = [&](Rank other) { return manifest.ranks[other].role == manifest.ranks[rank].role; };
    if (std::ranges::all_of(members, is_peer)) groups.push_back(busiest.id);
    for (const Rank member : members) is_covered[member] = true;
  }
  return groups;
}

void Stragglers::compare_among(const Ranks& peers, const Comparison& comparison,
                               const std::vector<Effort>& efforts, std::vector<float>& excesses) const {
  const bool is_own = comparison.measure == &Effort::own;
  // Half of the ranks can wait in overlapped ops for one slow rank or link, and the other half is then no culprit.
  const bool rounds_up = !is_own && !sees_compute() && peers.size() > 2;
  const double typical = median_of(peers, efforts, comparison.measure, rounds_up);
  if (std::isnan(typical)) return;
  const double work = std::max(is_own ? typical : median_of(peers, efforts, &Effort::own),
                               sees_compute() ? kLeastWork : kLeastUnseenWork);
  decltype(Effort::overlapped) overlapped{};
  for (std::size_t i = 0; is_own && !sees_compute() && i < overlapped.size(); ++i)
    overlapped[i] =
        static_cast<float>(median_of(peers, efforts, [&](const Effort& each) { return each.overlapped[i]; }));
  for (const Rank rank : peers) {
    if (!efforts[rank].is_known) continue;
    // The median of two is one of them.
    const double reference = peers.size() == 2 ? efforts[peers[0] + peers[1] - rank].*comparison.measure : typical;
    const double extra = efforts[rank].*comparison.measure - reference;
    // A rank that waits for an overlapped op looks as if it worked, but that op stays open for longer.
    double waited = 0;
    for (std::size_t i = 0; is_own && i < overlapped.size(); ++i)
      waited += kWaitPerLongerStay * std::max(efforts[rank].overlapped[i] - overlapped[i], 0.0F);
    waited = std::min(waited, std::max(extra, 0.0));
    excesses[rank] = static_cast<float>((extra - waited) / work);
  }
}

/// For roles on a single host, which may be slow as a whole. What changes for all ranks alike is no fault of one.
void Stragglers::compare_with_past(const Comparison& comparison, const std::vector<Effort>& efforts,
                                   std::vector<float>& excesses) const {
  const std::vector<RankInfo>& ranks = view_.manifest().ranks;
  std::vector<double> changes;
  for (const Ranks& role : view_.roles()) {
    if (role.empty() || ranks[role.front()].host != ranks[role.back()].host) continue;
    for (const Rank rank : role) {
      const Effort& effort = efforts[rank];
      if (!effort.is_known || effort.own <= 0 || effort.overlapped.front() > 0) continue;
      const bool is_own = comparison.measure == &Effort::own;
      excesses[rank] = is_own ? std::log(effort.own / effort.calls) : effort.other / effort.own;
      const ExcessTests::Subject& subject = comparison.tests.subjects()[rank];
      if (subject.observations > 0) changes.push_back(excesses[rank] - subject.usual);
    }
  }
  const auto common = static_cast<float>(changes.empty() ? 0 : quantile(changes, 0.5));
  for (float& excess : excesses) excess -= common;
}

/// Inferred time swings within a step. And without compute to set it apart from, the time outside of all ops only
/// adds to the comparison by role.
bool Stragglers::applies(const Comparison& comparison) const {
  return !is_inferred(comparison) || (comparison.needs_whole_steps && (comparison.measure == &Effort::own ||
                                                                       comparison.reference == Reference::kRole));
}

void Stragglers::compare(const std::vector<Effort>& efforts, const Window& window, bool is_of_steps) {
  groups_ = busiest_groups();
  has_overlapped_ops_ = has_overlapped_ops_ || std::ranges::any_of(efforts, [](const Effort& each) {
                          return each.overlapped.front() > 0;
                        });
  for (Comparison& comparison : comparisons_) {
    if (comparison.needs_whole_steps != is_of_steps || !applies(comparison)) continue;
    std::vector<float> excesses(efforts.size(), ExcessTests::kUnobserved);
    if (comparison.reference == Reference::kOps) {
      for (const int id : groups_) lateness_.close(id, efforts, excesses);
    } else if (comparison.reference == Reference::kGroup) {
      for (const int id : groups_)
        compare_among(view_.manifest().communicators[id].ranks, comparison, efforts, excesses);
    } else if (comparison.reference == Reference::kRole) {
      for (const Ranks& role : view_.roles()) compare_among(role, comparison, efforts, excesses);
    } else {
      compare_with_past(comparison, efforts, excesses);
    }
    comparison.tests.observe(excesses, window, is_inferred(comparison) ? kLeastInferredExcess : 0);
    for (const Rank rank : comparison.tests.suspects()) {
      if (!comparison.tests.subjects()[rank].is_raised)
        log_.note_doubt({rank}, name_of_test(comparison), comparison.tests, rank, window.end);
    }
  }
  if (!is_of_steps) return;
  std::vector<double> on_host;
  for (const Effort& effort : efforts) {
    if (effort.is_known && effort.own > 0) on_host.push_back(effort.other / effort.own);
  }
  if (sees_compute() && !on_host.empty())
    all_hosts_.observe(std::array{static_cast<float>(quantile(on_host, 0.25))}, window);
}

std::string Stragglers::name_of_test(const Comparison& comparison) const {
  if (comparison.reference == Reference::kOps) return "who enters each op last";
  constexpr std::array kReferences{"the ranks that it meets most often", "the ranks with the same program",
                                   "its own earlier steps"};
  const bool is_own = comparison.measure == &Effort::own;
  const char* measure = sees_compute() ? (is_own ? "GPU time" : "host time")
                                       : (is_own ? "time outside of blocking ops" : "time outside of all ops");
  return fmt::format("{}, against {}", measure, kReferences[static_cast<std::size_t>(comparison.reference) - 1]);
}

Finding Stragglers::finding_on(Rank rank, const Comparison& comparison) const {
  const ExcessTests::Subject& subject = comparison.tests.subjects()[rank];
  const bool is_own = comparison.measure == &Effort::own;
  const bool is_past = comparison.reference == Reference::kPast;
  const double factor = is_past && is_own ? std::exp(subject.level()) : 1 + subject.level();
  Component component = is_own ? Component::kGpu : Component::kHost;
  std::string_view cause =
      is_own ? "the time is spent on the GPU, so check its clocks, temperature and power, and drain the node"
             : "its GPU is idle meanwhile, so check the data loader and the host's CPU and storage";
  if (!sees_compute()) {
    component = Component::kUnknown;
    cause = "its probe cannot tell whether on the GPU or on the host, so profile it";
  }
  return {
      .fault_class = FaultClass::kS1,
      .ranks = {rank},
      .component = component,
      .since = subject.since,
      .severity = factor,
      .evidence = as_sentence(fmt::format("{} takes {} {:.2f} times as long as {} for the same work, not "
                                          "counting waits, over {} windows; {}",
                                          view_.describe({rank}), sees_compute() ? "about" : "at least", factor,
                                          is_past ? "it used to" : "its peers", subject.windows, cause)),
      .host = view_.manifest().ranks[rank].host};
}

/// A fault shifts the job's timing: where in their steps a window's ends catch the ranks, and how long their
/// overlapped ops stay open. Ranks that meet all the time are spared the first, and exact measures the second.
bool Stragglers::may_be_echo(const Finding& finding, const Comparison& comparison, const Findings& others) const {
  constexpr double kBeyondDoubt = 1.15;
  if ((comparison.reference == Reference::kOps && others.size() < 2) ||
      (comparison.reference == Reference::kGroup && sees_compute()))
    return false;
  Ranks on_slow_links;
  for (const Finding& other : others) {
    if (other.fault_class == FaultClass::kS2) on_slow_links = united(on_slow_links, other.ranks);
  }
  // The ranks on slow links all wait alike, so that does not set one of them apart.
  const auto is_behind = [&](Rank rank) { return comparison.tests.is_in_doubt(rank); };
  const bool stands_out =
      contains(on_slow_links, finding.ranks.front()) && !std::ranges::all_of(on_slow_links, is_behind);
  return std::ranges::any_of(others, [&](const Finding& other) {
    if (other.ranks == finding.ranks) return false;
    if (other.fault_class == FaultClass::kS2)
      return !stands_out && (has_overlapped_ops_ || finding.severity < kBeyondDoubt);
    return other.severity - 1 > 3 * (finding.severity - 1) && (finding.severity < kBeyondDoubt || !sees_compute());
  });
}

Findings Stragglers::find(const Windows& windows, const Findings& links, Duration now) {
  for (const int id : groups_) {
    if (!sees_compute()) lateness_.sample(id, now);
  }
  if (const std::optional<Window>& window = windows.brief()) compare(brief_meter_.close(*window), *window, false);
  std::vector<Effort> of_steps;
  if (const std::optional<Window>& window = windows.of_steps()) {
    of_steps = step_meter_.close(*window);
    compare(of_steps, *window, true);
  }

  std::map<Rank, Finding> by_rank;
  Findings surer = links;
  for (const Comparison& comparison : comparisons_) {
    Findings raised;
    for (const Rank rank : comparison.tests.suspects()) {
      if (comparison.tests.subjects()[rank].is_raised && !by_rank.contains(rank))
        raised.push_back(finding_on(rank, comparison));
    }
    if (raised.empty()) continue;
    const bool is_last_resort = comparison.measure == &Effort::other && !sees_compute() && !by_rank.empty();
    surer.push_back(std::ranges::max(raised, {}, &Finding::severity));
    for (const Finding& finding : raised) {
      const bool is_new = !contains(reported_, finding.ranks.front());
      const char* objection = nullptr;
      if (is_new && (is_last_resort || may_be_echo(finding, comparison, surer))) {
        objection = "behind by no more than another fault could make it seem";
      } else if (is_new && is_inferred(comparison) && links.empty() && costs_too_little(finding, windows)) {
        objection = "it seems behind, but the job's steps are no slower for it";
      }
      if (objection == nullptr) by_rank[finding.ranks.front()] = finding;
      log_.note({finding.ranks, name_of_test(comparison), objection == nullptr,
                 objection != nullptr ? objection : "behind for longer than noise explains", now});
    }
  }
  if (by_rank.empty() && !of_steps.empty()) imbalances_.observe(of_steps, *windows.of_steps());

  Findings findings;
  const ExcessTests::Subject& hosts = all_hosts_.subjects().front();
  if (hosts.is_raised && view_.manifest().hosts.size() > 1) {
    findings.push_back({.fault_class = FaultClass::kS1,
                        .component = Component::kStorage,
                        .since = hosts.since,
                        .severity = 1 + hosts.level(),
                        .evidence =
                            "Nearly all ranks spend more time on their hosts than before, while their GPUs "
                            "are idle. No node is at fault; check the storage and the data loader."});
  }
  reported_.clear();
  for (auto& [rank, finding] : by_rank) {
    reported_.push_back(rank);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace faultline::analyzer
