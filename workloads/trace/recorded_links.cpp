// A trace's transfers give two figures: a time for any op, and a factor on all bandwidths. Both are then scaled
// together until the replayed step is the measured one, which takes in what the transfers do not show, such as the
// time that a thread needs to wake.
#include "faultline/workloads/trace/recorded_links.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "faultline/workloads/trace/replay.hpp"

namespace faultline::trace {
namespace {

constexpr double kWidestScale = 4;

Cluster with_links(Cluster cluster, double seconds_an_op, double slowdown) {
  for (Bandwidth* rate : {&cluster.nic.bandwidth, &cluster.nic.peer_bandwidth}) rate->bytes_per_second /= slowdown;
  for (Pool& pool : cluster.pools) {
    for (Bandwidth* rate : {&pool.gpu.nvlink_bandwidth, &pool.gpu.ll_bandwidth})
      rate->bytes_per_second /= slowdown;
    pool.gpu.launch_latency = std::max<Duration>(from_seconds(seconds_an_op), 1us);
  }
  return cluster;
}

/// By op.
std::vector<Cost> costs_on(const Cluster& cluster, const Trace& trace, const CommunicatorSettings& settings) {
  std::map<std::pair<int, Signature>, Cost> known;
  std::vector<Cost> costs;
  for (const TracedOp& op : trace.ops) {
    const auto [entry, is_new] = known.try_emplace({op.group, op.signature});
    if (is_new) entry->second = Communicator(cluster, trace.groups[op.group].ranks, settings).cost(op.signature);
    costs.push_back(entry->second);
  }
  return costs;
}

}  // namespace

Cluster with_recorded_links(const Trace& trace, const Cluster& cluster, const CommunicatorSettings& settings) {
  const std::vector<Cost> nominal = costs_on(cluster, trace, settings);
  std::vector<std::pair<double, double>> samples;  // the bytes' time on nominal links, and the measured one
  for (std::size_t op = 0; op < nominal.size(); ++op) {
    const double measured = median_of(trace.ops[op].transfers);
    if (measured > 0) samples.emplace_back(nominal[op].seconds() - nominal[op].latency, measured);
  }
  if (samples.empty()) return cluster;
  double bytes_time = 0;
  double measured = 0;
  double quickest = HUGE_VAL;
  for (const auto& sample : samples) {
    bytes_time += sample.first;
    measured += sample.second;
    quickest = std::min(quickest, sample.second);
  }
  // Where all calls are alike, latency and bandwidth cannot be told apart, and each gets half.
  const double latency = std::min(quickest, measured / static_cast<double>(samples.size()) / 2);
  const double slowdown = std::clamp(
      (measured - latency * static_cast<double>(samples.size())) / std::max(bytes_time, 1e-12), 0.25, 1e4);

  Trace priced = trace;
  const double step = median_of(trace.steps);
  double low = 1 / kWidestScale;
  double high = kWidestScale;
  for (int round = 0; round < 12; ++round) {
    const double scale = std::sqrt(low * high);
    const std::vector<Cost> costs =
        costs_on(with_links(cluster, scale * latency, scale * slowdown), trace, settings);
    for (std::size_t op = 0; op < costs.size(); ++op)
      std::ranges::fill(priced.ops[op].transfers, costs[op].seconds());
    const double replayed = median_of(replay(priced));
    // Links that hardly matter to the step keep their measured speed.
    if (std::abs(replayed / step - 1) < 0.005) low = high = scale;
    (replayed < step ? low : high) = scale;
  }
  return with_links(cluster, low * latency, low * slowdown);
}

}  // namespace faultline::trace
