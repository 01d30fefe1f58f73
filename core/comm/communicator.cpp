#include "faultline/core/comm/communicator.hpp"

#include "faultline/core/comm/algorithms.hpp"
#include "faultline/core/comm/tuner.hpp"
#include "faultline/core/error.hpp"

namespace faultline {
namespace {

/// The time of the busiest port of each transport, if the schedule's bytes moved at the ports' nominal rates.
std::array<double, 2> nominal_busy(const Schedule& schedule, const Signature& signature, const Cluster& cluster,
                                   const std::vector<Rank>& ranks) {
  // By member, outbound and inbound. A NIC's load is kept with the first member that uses it.
  std::vector<std::array<std::array<double, 2>, 2>> loads(ranks.size());
  std::vector<std::size_t> nic_owners(ranks.size());
  for (std::size_t i = 1; i < ranks.size(); ++i)
    nic_owners[i] = cluster.nic_of(ranks[i]) == cluster.nic_of(ranks[i - 1]) ? nic_owners[i - 1] : i;

  std::array<double, 2> busy{};
  for (const Connection& connection : schedule.connections()) {
    const Transport transport = cluster.transport(ranks[connection.from], ranks[connection.to]);
    const bool is_nic = transport == Transport::kNic;
    const Bandwidth rate =
        is_nic ? cluster.nic.bandwidth : cluster.gpu_of(ranks[connection.from]).nvlink_bandwidth;
    const double seconds =
        static_cast<double>(connection.elements * width_of(signature.type)) / rate.bytes_per_second;
    const auto t = static_cast<std::size_t>(transport);
    for (const auto& [member, direction] : {std::pair(connection.from, 0), std::pair(connection.to, 1)})
      busy[t] = std::max(busy[t], loads[is_nic ? nic_owners[member] : member][t][direction] += seconds);
  }
  return busy;
}

/// Makes the busiest ports as busy as the cost model says. Protocols' flags and the switch's reductions both show
/// here.
Overheads overheads_for(const Cost& cost, const std::array<double, 2>& nominal) {
  Overheads overheads{.latency = from_seconds(cost.latency), .least_transfer = from_seconds(cost.least_transfer)};
  for (std::size_t t = 0; t < nominal.size(); ++t) {
    if (nominal[t] > 0 && cost.busy[t] > 0) overheads.inflation[t] = cost.busy[t] / nominal[t];
  }
  return overheads;
}

Cost price_of(const Topology& topology, const Signature& signature, const Method& method,
              const CommunicatorSettings& settings) {
  Cost cost = cost_of(topology, signature, method);
  if (topology.crosses_network()) cost.latency += topology.members * to_seconds(settings.latency_per_member);
  return cost;
}

}  // namespace

Communicator::Communicator(const Cluster& cluster, Ranks ranks, const CommunicatorSettings& settings)
    : cluster_(&cluster), ranks_(std::move(ranks)), settings_(settings) {}

int Communicator::member_of(Rank rank) const {
  const auto found = std::ranges::lower_bound(ranks_, rank);
  ensure(found != ranks_.end() && *found == rank, "a rank uses only its own communicators");
  return static_cast<int>(found - ranks_.begin());
}

Method Communicator::method(const Signature& signature) const {
  return choose_method(topology_of(*cluster_, ranks_), signature, settings_);
}

Cost Communicator::cost(const Signature& signature) const {
  return price_of(topology_of(*cluster_, ranks_), signature, method(signature), settings_);
}

std::unique_ptr<Schedule> Communicator::schedule(const Signature& signature, bool moves_data) const {
  const Topology topology = topology_of(*cluster_, ranks_);
  const Method chosen = choose_method(topology, signature, settings_);
  const Cost price = price_of(topology, signature, chosen, settings_);
  std::unique_ptr<Schedule> schedule = lay_out(signature, chosen, price.chunks, moves_data);
  if (chosen.algorithm != Algorithm::kHierarchical) {
    Overheads overheads = overheads_for(price, nominal_busy(*schedule, signature, *cluster_, ranks_));
    if (cluster_->is_staged(ranks_.front(), ranks_.back())) overheads.latency += cluster_->host.latency;
    schedule->set_overheads(overheads);
    return schedule;
  }
  // It has no closed form: its bytes are charged at the links' own efficiency, and its latency is about a ring's.
  const Duration ring_latency = from_seconds(price.latency);
  const int levels = 2 * static_cast<int>(std::bit_width(ranks_.size()));
  const Duration tree_latency = topology.gpu.launch_latency + levels * topology.nic.latency;
  schedule->set_overheads({{1 / topology.nic.efficiency, 1},
                           (schedule->rounds() <= levels + 2 ? tree_latency : ring_latency) +
                               2 * cluster_->latency(ranks_.front(), ranks_.back())});
  return schedule;
}

std::unique_ptr<Schedule> Communicator::schedule(const Signature& signature, Rank from, Rank to) const {
  const Topology topology = topology_of(*cluster_, sorted_set({from, to}));
  const Method chosen = choose_method(topology, signature, settings_);
  std::unique_ptr<Schedule> schedule = send_schedule(chosen.channels, signature);
  Overheads overheads = overheads_for(cost_of(topology, signature, chosen),
                                      nominal_busy(*schedule, signature, *cluster_, {from, to}));
  if (cluster_->is_staged(from, to)) overheads.latency += cluster_->host.latency;
  schedule->set_overheads(overheads);
  return schedule;
}

std::unique_ptr<Schedule> Communicator::uneven_all_to_all(DataType type, const std::vector<Bytes>& sizes) const {
  // A byte costs each port what it does in an even all-to-all of the largest size.
  std::unique_ptr<Schedule> uneven = all_to_all_schedule(type, sizes);
  uneven->set_overheads(schedule({Op::kAllToAll, type, std::ranges::max(sizes)})->overheads());
  return uneven;
}

std::unique_ptr<Schedule> Communicator::lay_out(const Signature& signature, const Method& method, int chunks,
                                                bool moves_data) const {
  const Placement placement(*cluster_, ranks_);
  if (method.algorithm == Algorithm::kHierarchical) {
    const auto border = std::ranges::find_if(ranks_, [&](Rank rank) {
      return cluster_->gpu_of(rank).vendor != cluster_->gpu_of(ranks_.front()).vendor;
    });
    return hierarchical_schedule({*cluster_, {ranks_.begin(), border}}, {*cluster_, {border, ranks_.end()}},
                                 method.channels, signature, moves_data);
  }
  if (method.algorithm == Algorithm::kPat) return pat_schedule(size(), signature);
  if (method.algorithm == Algorithm::kNvls && placement.domains() == 1) return nvls_schedule(size(), signature);
  if (method.algorithm == Algorithm::kNvls || method.algorithm == Algorithm::kTree) {
    const Branching branching = method.algorithm == Algorithm::kNvls ? Branching::kStar : Branching::kChain;
    return tree_schedule(placement, branching, method.channels, chunks, signature);
  }
  ensure(signature.op != Op::kSendRecv, "a send has two ends");
  if (signature.op == Op::kAllToAll)
    return all_to_all_schedule(signature.type, std::vector(size(), signature.size));
  if (signature.op == Op::kBroadcast) return broadcast_schedule(placement, method.channels, chunks, signature);
  return ring_schedule(placement, method.channels, signature);
}

}  // namespace faultline
