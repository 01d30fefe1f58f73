#include "faultline/runner/analysis/timeline/heat.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "faultline/core/statistics.hpp"
#include "faultline/detectors/view/job_view.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostColumns = 128;
constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();

// A rank that is silent for no more columns than this has only lost reports.
constexpr std::size_t kLongestGap = 2;

template <class Sum, class Part>
void add_totals(Sum& sum, const Part& part) {
  const auto add = [](auto& total, double more) { total += static_cast<std::decay_t<decltype(total)>>(more); };
  add(sum.heard, part.heard);
  add(sum.busy, part.busy);
  add(sum.marks, part.marks);
  add(sum.own, part.own);
  for (std::size_t port = 0; port < sum.wire.size(); ++port) {
    add(sum.wire[port], part.wire[port]);
    add(sum.bytes[port], part.bytes[port]);
  }
}

float quotient(float amount, float count) { return count > 0 ? amount / count : kUnknown; }

float median_of(const std::vector<float>& values, const Ranks& ranks) {
  std::vector<float> known;
  for (const Rank rank : ranks) {
    if (!std::isnan(values[rank])) known.push_back(values[rank]);
  }
  return known.empty() ? kUnknown : quantile(known, 0.5);
}

/// Peers are no measure if most of them have slowed down too, or if there are none. Their first step then is.
std::vector<float> against_peers(std::vector<float> costs, const std::vector<float>& first_costs,
                                 const std::vector<Ranks>& roles) {
  for (const Ranks& role : roles) {
    const float usual = std::fmin(median_of(costs, role), median_of(first_costs, role));
    for (const Rank rank : role) costs[rank] = quotient(costs[rank], usual);
  }
  return costs;
}

}  // namespace

HeatGauge::HeatGauge(int ranks, Duration period)
    : period_(period),
      span_(period),
      earlier_(ranks),
      current_(ranks),
      in_phases_(ranks),
      edges_(1, Edge(ranks)) {}

void HeatGauge::start_epoch(std::size_t ranks, Duration now) {
  tick(now);
  ranks = std::max(ranks, current_.size());
  earlier_.resize(ranks);
  current_.resize(ranks);
  in_phases_.resize(ranks);
  for (Edge& edge : edges_) edge.resize(ranks);
  origin_ = now;
  for (std::size_t rank = 0; rank < current_.size(); ++rank) {
    add_totals(earlier_[rank], std::exchange(current_[rank], {}));
    in_phases_[rank] = 0s;
  }
}

void HeatGauge::receive(const Report& report, Duration now) {
  if (has_ended(report.phase)) return;
  Totals<double>& totals = current_[report.rank];
  if (report.phase != Phase::kTraining) in_phases_[report.rank] += period_;
  totals.heard = to_seconds(now - origin_);
  totals.busy = to_seconds(report.own_time + in_phases_[report.rank]);
  if (report.step_milestones.size() > 0) {
    const Milestone& last = *std::prev(report.step_milestones.end());
    totals.marks = static_cast<double>(last.position);
    totals.own = to_seconds(last.own_time);
    has_steps_ = true;
  } else if (report.steps == 0 && !report.gpu_time && static_cast<double>(report.calls) > totals.marks) {
    totals.marks = static_cast<double>(report.calls);
    totals.own = to_seconds(report.own_time);
  } else {
    return;
  }
  totals.wire = totals.bytes = {};
  for (const CommunicatorReport& communicator : report.communicators) {
    for (const Lane& lane : communicator.lanes) {
      const auto port = static_cast<std::size_t>(lane.transport);
      totals.wire[port] += to_seconds(lane.counters.wire);
      totals.bytes[port] += static_cast<double>(lane.counters.bytes_sent);
    }
  }
}

void HeatGauge::tick(Duration now) {
  while (now >= span_ * std::ssize(edges_)) close_column();
}

void HeatGauge::close_column() {
  Edge& edge = edges_.emplace_back(current_.size());
  for (std::size_t rank = 0; rank < edge.size(); ++rank) {
    add_totals(edge[rank], earlier_[rank]);
    add_totals(edge[rank], current_[rank]);
  }
  if (edges_.size() <= kMostColumns) return;
  for (std::size_t i = 1; 2 * i < edges_.size(); ++i) edges_[i] = std::move(edges_[2 * i]);
  edges_.resize(kMostColumns / 2 + 1);
  span_ *= 2;
}

float HeatGauge::waiting_in(std::size_t column, std::size_t rank) const {
  const auto is_in_gap = [&](std::size_t edge) {
    return edges_[edge][rank].heard == edges_[column + 1][rank].heard;
  };
  std::size_t start = column;
  std::size_t end = column + 1;
  if (is_in_gap(column)) {
    while (start > 0 && is_in_gap(start - 1)) --start;
    while (end + 1 < edges_.size() && is_in_gap(end + 1)) ++end;
    if (end - start > kLongestGap) return kUnknown;
    // The report that ends a gap tells of all of it. At the end of the run, the one before has to do.
    if (end + 1 < edges_.size()) {
      ++end;
    } else if (start > 0) {
      --start;
    }
  }
  const Totals<float>& before = edges_[start][rank];
  const Totals<float>& after = edges_[end][rank];
  return std::clamp(1 - quotient(after.busy - before.busy, after.heard - before.heard), 0.0F, 1.0F);
}

void HeatGauge::take_costs(std::size_t column, Costs& costs) const {
  for (std::size_t rank = 0; rank < current_.size(); ++rank) {
    const Totals<float>& before = edges_[column][rank];
    const Totals<float>& after = edges_[column + 1][rank];
    if (after.marks <= before.marks) continue;
    costs[0][rank] = quotient(after.own - before.own, after.marks - before.marks);
    for (std::size_t port = 0; port < after.wire.size(); ++port)
      costs[1 + port][rank] =
          quotient(after.wire[port] - before.wire[port], after.bytes[port] - before.bytes[port]);
  }
}

HeatMap HeatGauge::finish(const Manifest& manifest, Duration end) {
  tick(end + span_ / 2);
  const std::vector<Ranks> roles = ranks_by_role(manifest);
  HeatMap map{span_, std::vector(edges_.size() - 1, std::vector<HeatMap::Cell>(current_.size()))};

  // A step's figures hold for all the columns that it spans, so this goes backwards from its end.
  Costs costs;
  costs.fill(std::vector(current_.size(), kUnknown));
  Costs first_costs = costs;
  for (std::size_t column = has_steps_ ? map.columns.size() : 0; column-- > 0;) take_costs(column, first_costs);
  for (std::size_t column = map.columns.size(); column-- > 0;) {
    take_costs(column, costs);
    Costs relative;
    for (std::size_t i = 0; i < costs.size(); ++i) relative[i] = against_peers(costs[i], first_costs[i], roles);
    for (std::size_t rank = 0; rank < current_.size(); ++rank)
      map.columns[column][rank] = {relative[0][rank], std::fmax(relative[1][rank], relative[2][rank]),
                                   waiting_in(column, rank)};
  }
  return map;
}

}  // namespace faultline
