#include "faultline/workloads/trace/replay.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "faultline/core/error.hpp"
#include "faultline/core/statistics.hpp"
#include "faultline/engine/engine.hpp"
#include "faultline/workloads/trace/twin.hpp"

namespace faultline::trace {

std::vector<double> replay(const Trace& trace) {
  Job job;
  job.cluster.pools.front().nodes = static_cast<int>(trace.ranks.size());
  job.cluster.gpus_per_node = job.cluster.nvlink_domain = job.cluster.nic.per_node = 1;
  job.noise = Noise({.jitter = 0});
  // A step before the first lets the ranks settle at their usual distances.
  const std::vector<int> groups = fill_in_twin(trace, job, true);
  std::vector<std::vector<const TracedOp*>> ops(trace.groups.size());
  for (const TracedOp& op : trace.ops) ops[op.group].push_back(&op);
  const auto transfer_of = [&](int communicator, std::uint64_t sequence) {
    const std::vector<const TracedOp*>& own = ops[groups[communicator]];
    const double seconds =
        own[sequence % own.size()]->transfers[std::max<std::uint64_t>(sequence / own.size(), 1) - 1];
    return std::isnan(seconds) ? 0s : from_seconds(seconds);
  };
  Timeline no_faults({}, job.cluster);
  engine::Engine engine(job, no_faults, {.most_steps = trace.steps.size() + 1, .given_time = transfer_of});
  engine.run_until(engine::kEndless);
  if (engine.steps().size() <= trace.steps.size())
    throw InputError(
        "the traced ranks' calls and waits do not fit together; the traces must be of one run, and of the "
        "same steps");
  std::vector<double> steps;
  for (const Step& step : std::span(engine.steps()).subspan(1)) steps.push_back(to_seconds(step.time));
  return steps;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? NAN : median(std::move(values));
}

}  // namespace faultline::trace
