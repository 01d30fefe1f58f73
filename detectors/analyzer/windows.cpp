#include "faultline/detectors/analyzer/windows.hpp"

#include <algorithm>
#include <utility>

namespace faultline::analyzer {
namespace {

constexpr std::size_t kMostPaces = 512;

}  // namespace

/// Where a job marks no steps, the communicator that it uses least, though still now and then, stands for them.
std::uint64_t Windows::count_steps(Duration now) {
  if (view_.totals().steps > 0) return view_.totals().steps;
  const std::vector<CommunicatorReport>& communicators = view_.report(0).communicators;
  counters_.resize(communicators.size());
  const Duration lately = std::max<Duration>(1min, paces_.empty() ? 0s : 4 * paces_.back().window.length());
  const Counter* rarest = nullptr;
  for (std::size_t i = 0; i < counters_.size(); ++i) {
    Counter& counter = counters_[i];
    if (communicators[i].completed > counter.ops) counter = {communicators[i].completed, now};
    if (counter.ops > 0 && now - counter.moved_at < lately && (rarest == nullptr || counter.ops < rarest->ops))
      rarest = &counter;
  }
  return steps_ + (rarest != nullptr && rarest->moved_at == now ? 1 : 0);
}

void Windows::advance(bool is_hung, Duration now) {
  const JobView::Totals& totals = view_.totals();
  const bool has_stepped = std::exchange(steps_, count_steps(now)) != steps_;
  const bool is_interrupted = is_hung || totals.marked_at > now - view_.manifest().period;
  const auto close = [&](Window& open, bool may_end) -> std::optional<Window> {
    open.is_valid = open.is_valid && !is_interrupted;
    open.end = now;
    if (!may_end || is_interrupted || (open.is_valid && open.length() < shortest_)) return std::nullopt;
    return std::exchange(open, {.start = now});
  };
  brief_ = close(open_brief_, true);
  of_steps_ = close(open_of_steps_, has_stepped);
  pause_ = std::max(pause_, totals.pause);
  if (!of_steps_) return;

  of_steps_->steps = steps_ - std::min(std::exchange(steps_at_start_, steps_), steps_);
  const auto calls = static_cast<double>(totals.calls);
  if (of_steps_->is_valid) {
    paces_.push_back({*of_steps_, calls - calls_at_start_});
    if (paces_.size() > kMostPaces) paces_.pop_front();
    pauses_.push(to_seconds(pause_));
  }
  calls_at_start_ = calls;
  pause_ = {};
}

std::optional<Duration> Windows::longest_pause() const {
  return pauses_.size() == 0 ? std::nullopt : std::optional(from_seconds(pauses_.quantile_of_last(5, 0.75)));
}

std::optional<double> Windows::cost_since(Duration onset) const {
  std::array<double, 2> seconds{};  // before, after
  std::array<double, 2> calls{};
  for (const Pace& pace : paces_) {
    // The window that holds the onset is neither.
    if (pace.window.start <= onset && onset < pace.window.end) continue;
    const std::size_t side = pace.window.start > onset ? 1 : 0;
    seconds[side] += to_seconds(pace.window.length());
    calls[side] += pace.calls;
  }
  // No test judges the first window, so it may have been slow already.
  if (calls[0] <= 0 || calls[1] <= 0 || paces_[1].window.end > onset) return std::nullopt;
  return std::max(1 - seconds[0] / calls[0] / (seconds[1] / calls[1]), 0.0);
}

}  // namespace faultline::analyzer
