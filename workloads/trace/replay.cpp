#include "faultline/workloads/trace/replay.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "faultline/core/error.hpp"

namespace faultline::trace {
namespace {

class Replay {
 public:
  explicit Replay(const Trace& trace)
      : trace_(trace), clocks_(trace.ranks.size()), free_at_(trace.groups.size()), ends_(trace.ops.size()) {}

  /// When the last rank has ended it.
  double run(std::size_t step) {
    earlier_ends_ = std::exchange(ends_, std::vector<double>(trace_.ops.size(), NAN));
    entries_.assign(trace_.ops.size(), {});
    std::vector<std::size_t> next(clocks_.size());
    for (std::size_t rank = 0; rank < clocks_.size(); ++rank)
      clocks_[rank] += trace_.ranks[rank].work[step].front();
    for (bool is_done = false; !is_done;) {
      is_done = true;
      bool has_moved = false;
      for (std::size_t rank = 0; rank < clocks_.size(); ++rank) {
        const TracedRank& own = trace_.ranks[rank];
        for (std::size_t& at = next[rank];
             at < own.events.size() && pass(own, own.events[at], clocks_[rank], step); has_moved = true)
          clocks_[rank] += own.work[step][++at];
        is_done = is_done && next[rank] == own.events.size();
      }
      if (!is_done && !has_moved)
        throw InputError(
            "the traced ranks' calls and waits do not fit together; the traces must be of one run, and of the "
            "same steps");
    }
    return std::ranges::max(clocks_);
  }

 private:
  struct Entries {
    std::size_t count = 0;
    double last = 0;
  };

  bool pass(const TracedRank& rank, const Event& event, double& clock, std::size_t step) {
    const int number = rank.ops[event.call];
    if (event.is_wait) {
      const double end = (event.is_of_last_step ? earlier_ends_ : ends_)[number];
      if (!std::isnan(end)) clock = std::max(clock, end);
      return !std::isnan(end);
    }
    const TracedOp& op = trace_.ops[number];
    Entries& entries = entries_[number];
    entries = {entries.count + 1, std::max(entries.last, clock)};
    if (entries.count == trace_.groups[op.group].ranks.size()) {
      const double transfer = std::isnan(op.transfers[step]) ? 0 : op.transfers[step];
      ends_[number] = free_at_[op.group] = std::max(entries.last, free_at_[op.group]) + transfer;
    }
    return true;
  }

  const Trace& trace_;
  std::vector<double> clocks_;
  std::vector<double> free_at_;  ///< by group, whose ops run one after the other
  std::vector<double> ends_;     ///< by op
  std::vector<double> earlier_ends_;
  std::vector<Entries> entries_;
};

}  // namespace

std::vector<double> replay(const Trace& trace) {
  Replay replay(trace);
  // A step before the first lets the ranks settle at their usual distances.
  double end = replay.run(0);
  std::vector<double> steps;
  for (std::size_t step = 0; step < trace.steps.size(); ++step) {
    const double start = std::exchange(end, replay.run(step));
    steps.push_back(end - start);
  }
  return steps;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  return values.empty() ? NAN : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace faultline::trace
