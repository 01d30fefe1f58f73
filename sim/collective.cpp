#include "faultline/sim/collective.hpp"

#include <map>

#include "faultline/core/comm/communicator.hpp"
#include "faultline/core/comm/tuner.hpp"
#include "faultline/core/error.hpp"
#include "faultline/engine/profile.hpp"

namespace faultline::sim {
namespace {

// Above this a schedule takes seconds to lay out, and the closed form says the same unless the spine blocks.
constexpr double kMostConnections = 300'000;
constexpr int kLargestWalkedAllToAll = 128;

/// The neighbours with the slowest way between them.
Ranks farthest_neighbours(const Cluster& cluster) {
  const Rank second = cluster.nvlink_domain < cluster.ranks() ? cluster.nvlink_domain : 1;
  return {second - 1, second};
}

Duration walk(const Cluster& cluster, const Communicator& communicator, const Signature& signature) {
  const engine::Plan plan(communicator.schedule(signature), signature, communicator.ranks(), Network(cluster));
  return engine::nominal_duration(plan);
}

/// Each send is an op of its own, and they share links equally.
Duration shift(const Cluster& cluster, const Communicator& communicator, const Signature& signature) {
  const Network network(cluster);
  std::map<LinkId, double> loads;
  std::vector<std::pair<Duration, Route>> sends;
  Duration longest{};
  for (const Rank from : communicator.ranks()) {
    const Rank to = (from + 1) % communicator.size();
    const Overheads overheads = communicator.schedule(signature, from, to)->overheads();
    longest = std::max(longest, overheads.latency + overheads.least_transfer);
    const double inflation = overheads.inflation[static_cast<std::size_t>(cluster.transport(from, to))];
    for (const LinkId link : sends.emplace_back(overheads.latency, network.route(from, to, 0)).second)
      loads[link] +=
          static_cast<double>(signature.size.count) * inflation / network.nominal(link).bytes_per_second;
  }
  for (const auto& [latency, route] : sends) {
    for (const LinkId link : route) longest = std::max(longest, latency + from_seconds(loads[link]));
  }
  return longest;
}

/// All pairs send at once, so it takes as long as the link with most flows. Those are counted, not laid out.
Duration count_all_to_all(const Cluster& cluster, const Cost& cost) {
  const double ranks = cluster.ranks();
  const double far_peers = std::max(ranks - cluster.nvlink_domain, 0.0);
  // What a link carries for each flow follows from the time of a NIC, which has the protocol's waste in it.
  const double on_nic = far_peers * std::ceil(1.0 * cluster.gpus_per_node / cluster.nic.per_node);
  const double part = cost.busy[static_cast<std::size_t>(Transport::kNic)] *
                      cluster.nic.bandwidth.bytes_per_second / std::max(on_nic, 1.0);
  double longest = cost.seconds() - cost.latency;
  std::map<int, double> on_leaf;
  std::map<std::pair<int, int>, double> in_domain;  // by leaf too
  std::map<Vendor, double> of_vendor;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    ++on_leaf[cluster.leaf_of(rank)];
    ++in_domain[{cluster.leaf_of(rank), cluster.domain_of(rank)}];
    ++of_vendor[cluster.gpu_of(rank).vendor];
  }
  const Network network(cluster);
  const auto spines = static_cast<double>(network.uplinks(0).size()) / 2;
  for (const auto& [leaf, members] : cluster.fabric.can_block() ? on_leaf : decltype(on_leaf)()) {
    const double flows =
        members * std::max(far_peers - members + in_domain.lower_bound({leaf, 0})->second, 0.0) / spines;
    // A hash spreads them by chance, and the fullest of many links gets about this many more.
    const double links = 2 * spines * cluster.leaves();
    const double more = std::sqrt(flows * (1 - 1 / spines) *
                                  (2 * std::log(links) - std::log(2 * std::numbers::pi * std::log(links))));
    longest =
        std::max(longest, (flows + more) * part / network.nominal(network.uplinks(leaf)[0]).bytes_per_second);
  }
  if (!cluster.is_staged(0, cluster.ranks() - 1)) return from_seconds(longest + cost.latency);
  for (const Rank rank : {0, cluster.ranks() - 1}) {
    longest = std::max(longest, (ranks - of_vendor[cluster.gpu_of(rank).vendor]) * part /
                                    cluster.staging_bandwidth(rank).bytes_per_second);
  }
  return from_seconds(longest + cost.latency) + cluster.host.latency;
}

}  // namespace

Signature signature_of(Op op, Bytes size) {
  if (op == Op::kBarrier) return kBarrier;
  return {op, size.count % width_of(DataType::kFloat32) == 0 ? DataType::kFloat32 : DataType::kUint8, size};
}

CollectiveTime time_collective(const Cluster& cluster, const CommunicatorSettings& settings,
                               const Signature& signature) {
  if (cluster.ranks() < 2) throw InputError("a collective needs at least two GPUs; the cluster has one");
  const Communicator communicator(cluster, all_ranks(cluster.ranks()), settings);
  CollectiveTime result{.size = signature.size, .method = communicator.method(signature)};
  if (signature.op == Op::kSendRecv) {
    result.time = shift(cluster, communicator, signature);
    return result;
  }
  const bool has_closed_form = cluster.pools.size() == 1 && !cluster.fabric.can_block();
  if (signature.op == Op::kAllToAll && communicator.size() > kLargestWalkedAllToAll) {
    result.time = count_all_to_all(cluster, communicator.cost(signature));
  } else if (has_closed_form && 1.0 * communicator.size() * result.method.channels > kMostConnections) {
    result.time = from_seconds(communicator.cost(signature).seconds());
  } else {
    result.time = walk(cluster, communicator, signature);
  }
  return result;
}

CollectiveEstimator::CollectiveEstimator(const Cluster& cluster, const CommunicatorSettings& settings, Op op)
    : topology_(
          topology_of(cluster, op == Op::kSendRecv ? farthest_neighbours(cluster) : all_ranks(cluster.ranks()))),
      settings_(settings),
      op_(op) {}

double CollectiveEstimator::seconds(Bytes size) const {
  const Signature signature = signature_of(op_, size);
  return cost_of(topology_, signature, choose_method(topology_, signature, settings_)).seconds();
}

double bus_factor(Op op, int ranks) {
  if (op == Op::kBroadcast || op == Op::kSendRecv) return 1;
  return (op == Op::kAllReduce || op == Op::kBarrier ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

}  // namespace faultline::sim
