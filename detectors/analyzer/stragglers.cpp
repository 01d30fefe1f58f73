// Finds ranks that compute slowly. A slow rank makes all others wait, so step times say nothing of who it is. This
// compares own time, which leaves out a rank's waits, among ranks that do the same work. It learns how much
// healthy ranks differ, and names one that stays behind by much more than that.
#include "faultline/detectors/analyzer/stragglers.hpp"

#include <numeric>
#include <utility>

#include <fmt/core.h>

namespace faultline::analyzer {
namespace {

using Reference = PaceComparison::Reference;

constexpr const char* kStepSeries = "step";
constexpr const char* kPastSeries = "past";

// A GPU is a straggler from `slow_compute` on, or from this many times the usual spread if that is more.
constexpr double kLeastSpreads = 5;
constexpr double kLeastAcrossSamples = 0.25;

// Of a new sample in a rank's recent time inside ops, and how much shorter that is for a rank that comes late.
constexpr double kStayWeight = 0.1;
constexpr double kShorterStay = 0.97;

// An estimate from this few windows is doubled.
constexpr double kWindowsToSettle = 3;

void add_milestones(WindowCutter& cutter, const Ranks& ranks, const Report& report,
                    const Sample<Milestone>& sample) {
  if (sample.size() == 0) return;
  const auto member = static_cast<int>(std::ranges::lower_bound(ranks, report.rank) - ranks.begin());
  for (Milestone milestone : sample) {
    // Where a probe cannot tell the GPU's time from the host's, all of it is tested as the GPU's.
    if (!report.gpu_time) milestone.gpu_time = milestone.own_time;
    cutter.add(member, milestone);
  }
}

/// By rank: the lowest rank that works on the same samples, in one of its groups or through several.
std::vector<Rank> replicas_of(const Manifest& manifest) {
  std::vector<Rank> lowest(manifest.ranks.size());
  std::iota(lowest.begin(), lowest.end(), 0);
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const CommunicatorInfo& info : manifest.communicators) {
      if (!info.shares_input) continue;
      const Rank least = lowest[std::ranges::min(info.ranks, {}, [&](Rank rank) { return lowest[rank]; })];
      for (const Rank rank : info.ranks) has_changed = std::exchange(lowest[rank], least) != least || has_changed;
    }
  }
  return lowest;
}

/// Ranks that work on the same samples vary together. Among few such replicas the median is one of them, whose
/// members then seem not to vary at all, so the noise is underestimated.
double caution_for(const Ranks& ranks, const std::vector<Rank>& replica_of) {
  std::vector<Rank> present(ranks.size());
  std::ranges::transform(ranks, present.begin(), [&](Rank rank) { return replica_of[rank]; });
  const std::size_t replicas = sorted_set(std::move(present)).size();
  return replicas == ranks.size() || replicas < 2 ? 1 : 1 + 3 / static_cast<double>(replicas);
}

}  // namespace

Stragglers::Stragglers(const JobView& view, const DetectorSettings& settings) : view_(view), settings_(settings) {
  const Manifest& manifest = view.manifest();
  for (const CommunicatorInfo& info : manifest.communicators) {
    const int role = manifest.ranks[info.ranks.front()].role;
    const bool are_peers = info.ranks.size() > 1 && std::ranges::all_of(info.ranks, [&](Rank rank) {
                             return manifest.ranks[rank].role == role;
                           });
    const Span span = info.shares_input ? Span::kSameSamples : Span::kOtherSamples;
    of_communicator_.push_back(are_peers ? &add_series(info.ranks, info.label, span) : nullptr);
  }
  const std::vector<Rank> replica_of = replicas_of(manifest);
  for (const Ranks& ranks : view.roles()) {
    Series& series = add_series(ranks, kStepSeries, Span::kWholeSteps);
    series.with_peers = {static_cast<int>(ranks.size()), Reference::kPeers,
                         settings.deviations * caution_for(ranks, replica_of)};
    series.with_past.emplace(static_cast<int>(ranks.size()), Reference::kOwnPast, settings.deviations);
    of_role_.push_back(&series);
  }
}

Stragglers::Series& Stragglers::add_series(const Ranks& ranks, std::string kind, Span span) {
  const auto members = static_cast<int>(ranks.size());
  return series_.emplace_back(Series{&ranks,
                                     std::move(kind),
                                     span,
                                     {members, settings_.window},
                                     {members, Reference::kPeers, settings_.deviations}});
}

void Stragglers::observe(const Report& report) {
  for (const CommunicatorReport& communicator : report.communicators) {
    Series* series = of_communicator_[communicator.id];
    if (series == nullptr) continue;
    add_milestones(series->cutter, *series->ranks, report, communicator.milestones);
    if (report.gpu_time) continue;
    series->stays.resize(series->ranks->size());
    double& stay = series->stays[view_.manifest().communicators[communicator.id].member_of(report.rank)];
    for (const OpTiming& timing : communicator.timings)
      stay += kStayWeight * (to_seconds(timing.exited_at - timing.entered_at) - stay);
  }
  has_steps_ = has_steps_ || report.steps > 0 || report.gpu_time;
  Series& steps = *of_role_[view_.manifest().ranks[report.rank].role];
  add_milestones(steps.cutter, *steps.ranks, report, report.step_milestones);
}

std::map<std::string_view, Stragglers::Pool> Stragglers::pools() const {
  std::map<std::string_view, std::array<std::vector<double>, 2>> values;
  for (const Series& series : series_) {
    auto& [spreads, disagreements] = values[series.kind];
    if (const std::optional<double> spread = series.with_peers.spread()) spreads.push_back(*spread);
    if (const std::optional<double> apart = series.with_peers.disagreement()) disagreements.push_back(*apart);
  }
  const auto median = [](std::vector<double>& all) {
    return all.empty() ? std::nullopt : std::optional(quantile(all, 0.5));
  };
  std::map<std::string_view, Pool> pools;
  for (auto& [kind, lists] : values) pools[kind] = {median(lists[0]), median(lists[1])};
  return pools;
}

void Stragglers::test(Series& series, const Window& window, const Pool& pool, double least_excess) {
  // Within a step, one slow pass or one long sequence can fill many windows, so nothing is sure to average out.
  std::optional<double> lasting_error = series.span == Span::kWholeSteps ? std::optional(0.0) : pool.disagreement;
  const std::size_t windows = series.with_peers.windows();
  if (lasting_error) *lasting_error *= 1 + kWindowsToSettle / static_cast<double>(windows + 1);
  if (series.span == Span::kOtherSamples && has_steps_) least_excess = std::max(least_excess, kLeastAcrossSamples);
  series.with_peers.observe(window, least_excess, lasting_error, pause_rates_[series.kind]);
  if (series.with_past)
    series.with_past->observe(window, std::log(settings_.slow_compute), 0, pause_rates_[kPastSeries]);
}

Findings Stragglers::find(Duration now) {
  // The GPUs are the same in every series, so the kind that shows the least spread has the least else mixed in.
  const std::map<std::string_view, Pool> by_kind = pools();
  std::optional<double> spread;
  for (const auto& [kind, pool] : by_kind) {
    if (pool.spread) spread = std::min(*pool.spread, spread.value_or(*pool.spread));
  }
  const double least_excess = std::max(std::log(settings_.slow_compute), kLeastSpreads * spread.value_or(0));

  std::map<Rank, Finding> by_rank;
  for (Series& series : series_) {
    if (std::optional<Window> window = series.cutter.cut(now)) {
      window->holds_pauses = !view_.report(series.ranks->front()).gpu_time;
      test(series, *window, by_kind.at(series.kind), least_excess);
    }
    collect(series, series.with_peers, series.with_past ? "the ranks with the same program" : "", by_rank);
    if (series.with_past) collect(series, *series.with_past, "in its earlier steps", by_rank);
  }
  drop_waiting_peers(by_rank);
  Findings findings;
  for (auto& [rank, finding] : by_rank) findings.push_back(std::move(finding));
  return findings;
}

/// A probe that sees no compute counts a rank as busy whenever it has no op open, so overlapped ops distort its
/// own time. A true straggler also comes late, and so spends less time inside ops than its peers.
bool Stragglers::is_waited_for(const Series& series, std::size_t member) {
  // A pause once a step is in few of the sampled ops, but a lag this large is no distortion.
  constexpr double kBeyondDoubt = 1.25;
  const std::optional<Lag>& lag = series.with_peers.members()[member].gpu.lag();
  if (series.stays.empty() || (lag && lag->factor >= kBeyondDoubt)) return true;
  std::vector<double> others = series.stays;
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(member));
  return series.stays[member] < kShorterStay * quantile(others, 0.5);
}

/// To such a probe, the ranks that share a straggler's samples look late in all their other groups.
void Stragglers::drop_waiting_peers(std::map<Rank, Finding>& findings) const {
  for (const Series& series : series_) {
    if (series.span != Span::kSameSamples || series.stays.empty() || findings.empty()) continue;
    Ranks late;
    for (std::size_t i = 0; i < series.stays.size(); ++i) {
      if (series.with_peers.members()[i].gpu.is_suspect() && is_waited_for(series, i))
        late.push_back((*series.ranks)[i]);
    }
    for (const Rank rank : *series.ranks) {
      if (!late.empty() && !contains(late, rank)) findings.erase(rank);
    }
  }
}

void Stragglers::collect(const Series& series, const PaceComparison& comparison, std::string_view reference,
                         std::map<Rank, Finding>& findings) const {
  if (!comparison.has_lags()) return;
  for (std::size_t i = 0; i < comparison.members().size(); ++i) {
    const PaceComparison::Member& member = comparison.members()[i];
    const std::optional<Lag>& lag = member.gpu.lag() ? member.gpu.lag() : member.host.lag();
    const Rank rank = (*series.ranks)[i];
    if (!lag || findings.contains(rank) || !is_waited_for(series, i)) continue;

    Component component = member.gpu.lag() ? Component::kGpu : Component::kHost;
    std::string_view cause =
        member.gpu.lag()
            ? "the time is spent on the GPU, so check its clocks, temperature and power, and drain the node"
            : "its GPU is idle meanwhile, so check the data loader and the host's CPU and storage";
    if (!view_.report(rank).gpu_time) {
      component = Component::kUnknown;
      cause = "its probe cannot tell whether on the GPU or on the host, so profile it";
    }
    const std::string against =
        reference.empty() ? fmt::format("its {} peers", series.kind) : std::string(reference);
    findings[rank] = {.fault_class = FaultClass::kS1,
                      .ranks = {rank},
                      .component = component,
                      .since = lag->since,
                      // A pause is a different share of each series' windows.
                      .severity = member.gpu.lag() ? lag->factor : 1,
                      .evidence = as_sentence(fmt::format(
                          "{} takes {:.2f} times as long as {} for the same work, not counting waits, in {} "
                          "windows running; {}",
                          view_.describe({rank}), lag->factor, against, lag->windows, cause)),
                      .host = view_.manifest().ranks[rank].host};
  }
}

}  // namespace faultline::analyzer
