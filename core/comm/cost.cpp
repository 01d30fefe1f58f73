// What a collective costs on healthy links, in closed form. Each algorithm gives the time that its busiest port
// needs for the bytes, and the latency that this does not hide. The simulator spreads both over the schedule's
// messages, and calibration fits them to measured runs.
#include "faultline/core/comm/cost.hpp"

#include <algorithm>
#include <cmath>

namespace faultline {
namespace {

// Relative to the cluster's own figures, as NCCL's are to each other. For LL, LL128 and Simple.
constexpr std::array kLaunchFactor{6.6 / 8.4, 14 / 8.4, 1.0};
constexpr std::array kNvlinkFactor{0.6 / 3.4, 1.9 / 3.4, 1.0};
constexpr std::array kNetworkFactor{1.0, 8.5 / 5, 14.0 / 5};
constexpr double kNvlsLaunchFactor = 25 / 8.4;

// A GPU in a tree reduces from up to three sides while it forwards, and its ports are not kept quite full.
constexpr double kTreeEfficiency = 0.85;

// The most that a pipeline moves on from hop to hop at once, on all channels together.
constexpr double kChunkPerRail = 4 << 20;
constexpr double kChunkRails = 4;
constexpr double kNvlsChunkPerMember = 3 << 20;
constexpr double kNvlinkChunkTime = 30e-6;
constexpr double kNvlinkChunkFineness = 4;

// With this many NICs NCCL has all its channels across the network too, so a ring gets the whole NVLink port.
constexpr int kRailsForAllChannels = 16;

// Between two rails a neighbour forwards a send first, which leaves this of the rate to one peer.
constexpr double kBetweenRails = 0.6;

// An all-to-all on NVLink takes this much longer than its bytes, and more until its size is well past the limit.
constexpr double kAllToAllExtra = 0.02;
constexpr double kSmallAllToAllExtra = 0.11;
constexpr double kSmallAllToAll = 768 << 20;

constexpr double kEagerLimit = 16 << 10;

// How sharply a ring's time turns from its steps' to its bytes'. At 1 they would add up.
constexpr double kOverlap = 2.5;

/// What is left of `waiting` when it overlaps `transfer`.
double exposed(double waiting, double transfer) {
  return std::pow(std::pow(waiting, kOverlap) + std::pow(transfer, kOverlap), 1 / kOverlap) - transfer;
}

/// NCCL cuts a small buffer finer than a large one, so a chunk nears its limit slowly.
double chunk_of(double bytes, double limit) { return bytes * limit / (bytes + limit); }

class Pricer {
 public:
  Pricer(const Topology& topology, const Signature& signature, const Method& method)
      : topology_(topology),
        method_(method),
        protocol_(static_cast<std::size_t>(method.protocol)),
        bytes_(static_cast<double>(signature.size.count)),
        members_(topology.members),
        local_(topology.most_in_domain),
        launch_(to_seconds(topology.gpu.launch_latency) * kLaunchFactor[protocol_]),
        nvlink_hop_(to_seconds(topology.gpu.nvlink_latency) * kNvlinkFactor[protocol_]),
        network_hop_(to_seconds(topology.nic.latency) * kNetworkFactor[protocol_] +
                     (topology.changes_leaf ? to_seconds(topology.spine_latency) : 0)),
        step_(to_seconds(topology.nic.step_time[protocol_])) {}

  Cost ring(double laps) const {
    const double steps = laps * (members_ - 1);
    Cost cost = relayed(bytes_ * steps / members_, method_.channels);
    if (!topology_.crosses_network()) {
      cost.latency = launch_ + steps * nvlink_hop_;
      return cost;
    }
    // Proxy threads post later steps while earlier ones are on the wire.
    const double network_steps = laps * (topology_.domains - 1);
    const double step = step_for(bytes_ / members_);
    const double waiting =
        (steps - network_steps) * std::max(nvlink_hop_, step) + network_steps * std::max(network_hop_, step);
    cost.latency = launch_ + exposed(waiting, cost.seconds());
    return cost;
  }

  Cost broadcast() const {
    const double network_hops = topology_.domains - 1;
    // Unlike a tree, it is cut as finely as the ring is long.
    const double chunk = std::min(chunk_of(bytes_, chunk_limit() / 2), bytes_ / members_);
    return pipelined(relayed(bytes_, method_.channels), chunk, members_ - 1 - network_hops, network_hops);
  }

  Cost tree() const {
    Cost cost = relayed(2 * bytes_, tree_rails());
    cost.busy[kNvlink] /= kTreeEfficiency;
    cost.busy[kNic] = tree_network_time();
    return pipelined(cost, chunk_of(bytes_, chunk_limit()), 2 * (local_ - 1), tree_network_hops());
  }

  Cost nvls() const {
    Cost cost;
    cost.busy[kNvlink] = bytes_ * 2 * (members_ - 1) / members_ / nvls_bus_bandwidth(topology_).bytes_per_second;
    const double through_switch = cost.busy[kNvlink] * chunk_of(bytes_, kNvlsChunkPerMember * local_) / bytes_;
    cost.busy[kNic] = tree_network_time();
    cost.latency = launch_ * (kNvlsLaunchFactor - 1) + through_switch;
    cost = pipelined(cost, chunk_of(bytes_, chunk_limit()), 0, tree_network_hops());
    cost.chunks = chunks_for(cost, 2 + tree_network_hops());
    return cost;
  }

  /// A port carries the whole buffer, its own part too, since the switch multicasts to all members alike.
  Cost nvls_lap() const {
    Cost cost{.latency = launch_ * kNvlsLaunchFactor};
    cost.busy[kNvlink] = bytes_ / (port() * topology_.gpu.nvls_efficiency);
    return cost;
  }

  /// Only the rounds wait for the network, but each member's part still takes a step to post.
  Cost pat() const {
    Cost cost;
    cost.busy[kNic] = bytes_ * (members_ - 1) / members_ / (network_rate(1) * kPatEfficiency);
    cost.latency = launch_ + std::ceil(std::log2(members_)) * network_hop_ +
                   exposed(members_ * kPatTimePerMember, cost.seconds());
    return cost;
  }

  Cost all_to_all() const {
    const double part = bytes_ / members_;
    const double remote_peers = members_ - topology_.fewest_in_domain;
    const double senders_per_nic = std::ceil(static_cast<double>(topology_.fewest_in_domain) / topology_.rails);
    Cost cost;
    const double extra = kAllToAllExtra + kSmallAllToAllExtra * kSmallAllToAll / (bytes_ + kSmallAllToAll);
    cost.busy[kNvlink] = part * (local_ - 1) * (1 + extra) / with_protocol(port(), method_.protocol, topology_);
    cost.busy[kNic] = part * remote_peers * senders_per_nic / send_rate();
    cost.latency =
        launch_ + (topology_.crosses_network()
                       ? network_hop_ + exposed(remote_peers * to_seconds(topology_.nic.send_time), cost.seconds())
                       : (members_ - 1) * nvlink_hop_);
    return cost;
  }

  Cost send() const {
    Cost cost{.latency = launch_ + (topology_.crosses_network() ? network_hop_ : nvlink_hop_)};
    if (topology_.crosses_network()) {
      cost.busy[kNic] = bytes_ / send_rate();
      cost.least_transfer =
          bytes_ / topology_.nic.peer_bandwidth.bytes_per_second / (topology_.changes_rail ? kBetweenRails : 1);
    } else {
      cost.busy[kNvlink] = bytes_ / with_protocol(port(), method_.protocol, topology_);
    }
    return cost;
  }

 private:
  static constexpr auto kNic = static_cast<std::size_t>(Transport::kNic);
  static constexpr auto kNvlink = static_cast<std::size_t>(Transport::kNvlink);

  double port() const { return topology_.gpu.nvlink_bandwidth.bytes_per_second; }
  double line_rate() const { return topology_.nic.bandwidth.bytes_per_second; }
  double send_rate() const {
    return line_rate() * topology_.nic.send_efficiency * (method_.protocol == Protocol::kLl ? 0.5 : 1);
  }
  double chunk_limit() const {
    return kChunkPerRail *
           (topology_.crosses_network() ? std::min<double>(topology_.rails, kChunkRails) : kChunkRails);
  }

  /// `bytes` are those of all channels together.
  double step_for(double bytes) const {
    const double message = bytes / method_.channels * (method_.protocol == Protocol::kLl ? 2 : 1);
    return step_ + (message >= kEagerLimit ? to_seconds(topology_.nic.handshake) : 0);
  }

  double network_rate(int rails) const {
    const double rate = std::min(rails, topology_.rails) * line_rate() * topology_.nic.efficiency;
    return with_protocol(rate, method_.protocol, topology_);
  }

  double relay_rate() const {
    const bool has_all_channels = method_.algorithm == Algorithm::kRing && topology_.rails >= kRailsForAllChannels;
    const double share = topology_.crosses_network() && !has_all_channels ? topology_.gpu.relay_efficiency : 1;
    return with_protocol(port() * share, method_.protocol, topology_);
  }

  /// Each GPU and each domain passes on `bytes`, over this many rails.
  Cost relayed(double bytes, int rails) const {
    Cost cost;
    if (topology_.crosses_network()) cost.busy[kNic] = bytes / network_rate(rails);
    // Where every GPU has a rail, each sends its share by the NIC instead.
    const bool all_exit = topology_.crosses_network() && std::min(rails, topology_.rails) >= local_;
    if (local_ > 1) cost.busy[kNvlink] = bytes * (all_exit ? 1 - 1 / local_ : 1) / relay_rate();
    return cost;
  }

  int tree_rails() const { return (method_.channels + 1) / 2; }
  double tree_network_hops() const { return 2 * std::floor(std::log2(topology_.domains)); }

  /// A domain is a leaf of one tree, and in the other has up to a parent and two children.
  double tree_network_time() const {
    if (!topology_.crosses_network()) return 0;
    const double copies = std::min(topology_.domains, 4) / 2.0;
    return bytes_ * copies / network_rate(tree_rails()) / (topology_.domains > 2 ? kTreeEfficiency : 1);
  }

  /// Adds the time in which the first chunk passes all hops, of which one is part of the transfer already.
  Cost pipelined(Cost cost, double chunk, double nvlink_hops, double network_hops) const {
    // On NVLink, which is still empty, only a channel's own kernel holds the first chunk up.
    const double on_nvlink =
        kNvlinkChunkTime * chunk_of(bytes_ / kNvlinkChunkFineness, chunk_limit()) / chunk_limit();
    const double on_network = chunk / network_rate(topology_.rails);
    const double filling = nvlink_hops * on_nvlink + network_hops * on_network;
    const double first_hop = network_hops > 0 ? on_network : on_nvlink;
    // A step's time is a round trip for the next credit; a chunk waits for one way of it.
    cost.latency += launch_ + nvlink_hops * nvlink_hop_ + network_hops * (network_hop_ + step_for(chunk) / 2) +
                    std::max(filling - first_hop, 0.0);
    cost.chunks = chunks_for(cost, nvlink_hops + network_hops);
    return cost;
  }

  static int chunks_for(const Cost& cost, double hops) {
    constexpr double kMostChunks = 4096;
    const double transfer = cost.seconds() - cost.latency;
    return static_cast<int>(std::clamp(std::ceil(1.5 * (hops - 1) * transfer / cost.latency), 1.0, kMostChunks));
  }

  const Topology& topology_;
  Method method_;
  std::size_t protocol_;
  double bytes_;
  double members_;
  double local_;
  double launch_;
  double nvlink_hop_;
  double network_hop_;
  double step_;
};

}  // namespace

double with_protocol(double rate, Protocol protocol, const Topology& topology) {
  // Across the network LL is bound by the host, which checks every flag. NCCL's figure, in bytes per second.
  constexpr double kLlOnNetwork = 22.5e9;
  if (protocol != Protocol::kLl) return rate * (protocol == Protocol::kLl128 ? 0.92 : 1);
  return std::min(rate / 2,
                  topology.crosses_network() ? kLlOnNetwork : topology.gpu.ll_bandwidth.bytes_per_second);
}

Bandwidth nvls_bus_bandwidth(const Topology& topology) {
  // A port carries the buffer once, and its owner's part once more. Beyond eight GPUs NCCL gains nothing by that.
  const double n = std::min(topology.most_in_domain, 8);
  return {topology.gpu.nvlink_bandwidth.bytes_per_second * topology.gpu.nvls_efficiency * 2 * (n - 1) / (n + 1)};
}

Cost cost_of(const Topology& topology, const Signature& signature, const Method& method) {
  const Pricer pricer(topology, signature, method);
  if (method.algorithm == Algorithm::kTree) return pricer.tree();
  if (method.algorithm == Algorithm::kNvls) return has_one_lap(signature.op) ? pricer.nvls_lap() : pricer.nvls();
  if (method.algorithm == Algorithm::kPat) return pricer.pat();
  if (method.algorithm == Algorithm::kDirect)
    return signature.op == Op::kAllToAll ? pricer.all_to_all() : pricer.send();
  if (signature.op == Op::kBroadcast) return pricer.broadcast();
  return pricer.ring(has_one_lap(signature.op) ? 1 : 2);
}

}  // namespace faultline
