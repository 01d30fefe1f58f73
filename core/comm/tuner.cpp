#include "faultline/core/comm/tuner.hpp"

#include <algorithm>
#include <cmath>

#include "faultline/core/comm/cost.hpp"

namespace faultline {
namespace {

// The constants are those of tuning.cc in NCCL 2.28.9. Times are in microseconds, for LL, LL128 and Simple.
using ByProtocol = std::array<double, 3>;

struct Latencies {
  ByProtocol base;
  ByProtocol nvlink_hop;
  ByProtocol network_hop;
};

constexpr Latencies kRing{.base = {6.6, 14, 8.4}, .nvlink_hop = {0.6, 1.9, 3.4}, .network_hop = {2.7, 4, 14}};
constexpr Latencies kTree{.base = {6.8, 14, 8.4}, .nvlink_hop = {0.6, 1.25, 4}, .network_hop = {5, 8.5, 14}};
constexpr ByProtocol kPostsPerStep{1, 1, 3};
constexpr double kNvlsLatency = 25;
constexpr double kNvlsNetworkHop = 20.9;
constexpr double kPatLatency = 8;
constexpr double kPatNetworkHop = 14 / 3.5;
constexpr double kRingPlateau = 1.4;
constexpr double kTreeShare = 0.92;
constexpr double kNvlsTreeShare = 45.5 / 48;

// NCCL holds a tree's bandwidth down by a table of factors, which dip to about this between these sizes.
constexpr double kTreeDip = 0.6;
constexpr double kTreeDipFrom = 16 << 10;
constexpr double kTreeDipTo = 128 << 20;

// NVLS has at most this many heads, and an all-gather or reduce-scatter needs one for each member. Larger domains
// that cross the network have too few heads for their NICs: six measured runs of that kind go at a ring's rate.
constexpr int kNvlsArity = 32;

constexpr std::uint64_t kLargestLlSend = 16 << 10;

bool is_reduced_everywhere(Op op) { return op == Op::kAllReduce || op == Op::kBarrier; }

bool can_serve(Algorithm algorithm, const Topology& topology, Op op) {
  if (algorithm == Algorithm::kRing) return true;
  if (algorithm == Algorithm::kTree) return is_reduced_everywhere(op);
  if (algorithm == Algorithm::kPat) return has_one_lap(op) && topology.most_in_domain == 1 && topology.members > 1;
  if (topology.gpu.nvls_efficiency == 0 || topology.fewest_in_domain == 1) return false;
  const bool has_heads = topology.most_in_domain <= kNvlsArity;
  if (has_one_lap(op)) return has_heads && !topology.crosses_network();
  return is_reduced_everywhere(op) && (has_heads || !topology.crosses_network());
}

/// NCCL's estimate of one call, in seconds.
class Estimate {
 public:
  Estimate(const Topology& topology, const Signature& signature)
      : topology_(topology),
        op_(signature.op),
        bytes_(static_cast<double>(signature.size.count)),
        port_(topology.most_in_domain > 1 ? topology.gpu.nvlink_bandwidth.bytes_per_second : HUGE_VAL),
        network_(topology.crosses_network() ? topology.rails * topology.nic.bandwidth.bytes_per_second : HUGE_VAL),
        levels_(std::floor(std::log2(topology.domains))) {}

  double of(Algorithm algorithm, Protocol protocol) const {
    if (algorithm == Algorithm::kNvls) return has_one_lap(op_) ? nvls_lap() : nvls();
    if (algorithm == Algorithm::kPat) return pat();
    return algorithm == Algorithm::kRing ? ring(protocol) : tree(protocol);
  }

 private:
  double ring(Protocol protocol) const {
    const auto p = static_cast<std::size_t>(protocol);
    const double laps = is_reduced_everywhere(op_) ? 2 : 1;
    const double steps = laps * (topology_.members - 1);
    const double network_steps = laps * (topology_.domains - 1);
    const double posting = kPostsPerStep[p] * to_seconds(topology_.nic.tuner_overhead) * 1e6;
    const double nvlink_hop = std::max(kRing.nvlink_hop[p], topology_.crosses_network() ? posting : 0);
    const double network_hop = (topology_.most_in_domain == 1 ? kTree : kRing).network_hop[p];
    double latency = kRing.base[p] + (steps - network_steps) * nvlink_hop + network_steps * network_hop;
    if (protocol == Protocol::kSimple && topology_.crosses_network() && laps > 1) latency *= kRingPlateau;
    const double rate = with_protocol(std::min(port_, network_), protocol, topology_);
    return latency * 1e-6 + bytes_ * steps / topology_.members / rate;
  }

  double tree(Protocol protocol) const {
    const auto p = static_cast<std::size_t>(protocol);
    const double latency = kTree.base[p] + 2 * ((topology_.most_in_domain - 1) * kTree.nvlink_hop[p] +
                                                levels_ * kTree.network_hop[p]);
    const double dip = bytes_ >= kTreeDipFrom && bytes_ < kTreeDipTo ? kTreeDip : 1;
    const double rate = with_protocol(kTreeShare * std::min(port_, tree_network()), protocol, topology_);
    return latency * 1e-6 + 2 * bytes_ / (rate * dip);
  }

  double nvls() const {
    // Across the network each NIC has one head, and with few heads the switch is no gain.
    const double heads = topology_.rails;
    const double by_heads =
        std::min(2 * topology_.gpu.nvls_efficiency * (heads - 1) / heads, kNvlsTreeShare) * tree_network();
    const double rate = std::min(nvls_bus_bandwidth(topology_).bytes_per_second,
                                 topology_.crosses_network() ? by_heads : HUGE_VAL);
    const double latency = kNvlsLatency + 2 * levels_ * kNvlsNetworkHop;
    return latency * 1e-6 + bytes_ * 2 * (topology_.members - 1) / topology_.members / rate;
  }

  double nvls_lap() const {
    const double others = 1 - 1.0 / topology_.members;
    return kNvlsLatency * 1e-6 + bytes_ / (port_ * topology_.gpu.nvls_efficiency * others * others);
  }

  double pat() const {
    return (kPatLatency + levels_ * kPatNetworkHop) * 1e-6 + topology_.members * kPatTimePerMember +
           bytes_ / (network_ * kPatEfficiency);
  }

  /// Between two domains a tree sends half of what it sends among more. NCCL counts on that where each GPU has a
  /// NIC.
  double tree_network() const {
    const bool has_nic_each = topology_.rails >= topology_.most_in_domain && topology_.most_in_domain > 1;
    return network_ * (topology_.domains == 2 && has_nic_each ? 2 : 1);
  }

  const Topology& topology_;
  Op op_;
  double bytes_;
  double port_;
  double network_;
  double levels_;
};

/// Enough to use every NIC of the group: a rail carries one ring, or both trees.
int channels_for(Algorithm algorithm, const Topology& topology, const Signature& signature) {
  constexpr std::uint64_t kLeastBytesPerChannel = 4096;
  // These have one path between two members, which a second channel would only share.
  if (algorithm == Algorithm::kDirect || algorithm == Algorithm::kPat ||
      (algorithm == Algorithm::kNvls && !topology.crosses_network()))
    return 1;
  const int per_rail = algorithm == Algorithm::kTree || algorithm == Algorithm::kNvls ? 2 : 1;
  const int for_all_rails = std::clamp(topology.rails * per_rail, 2, CommunicatorSettings::kMostChannels);
  return static_cast<int>(
      std::clamp<std::uint64_t>(signature.size.count / kLeastBytesPerChannel, 1, for_all_rails));
}

Method fastest_by_estimate(const Topology& topology, const Signature& signature,
                           const CommunicatorSettings& settings) {
  const bool forced = settings.algorithm && can_serve(*settings.algorithm, topology, signature.op);
  const Estimate estimate(topology, signature);
  const bool has_ll128 = topology.nic.allows_ll128 || !topology.crosses_network() || settings.protocol;
  // NCCL's estimate leaves out the filling of a tree's chain, which is most of the time where a chain is a rack
  // long. It would keep the tree until a message is slower than one of twice its size.
  const bool joins_racks = topology.crosses_network() && topology.most_in_domain > kNvlsArity;
  Method best;
  double least = HUGE_VAL;
  for (const Algorithm algorithm : {Algorithm::kRing, Algorithm::kTree, Algorithm::kNvls, Algorithm::kPat}) {
    if ((forced && algorithm != settings.algorithm) || !can_serve(algorithm, topology, signature.op)) continue;
    for (const Protocol protocol : kProtocols) {
      const bool is_simple_only = algorithm == Algorithm::kNvls || algorithm == Algorithm::kPat;
      if (is_simple_only && protocol != Protocol::kSimple) continue;
      if (protocol == Protocol::kLl128 && !has_ll128) continue;
      if (protocol != settings.protocol.value_or(protocol) && !(is_simple_only && forced)) continue;
      const Method method{algorithm, protocol, channels_for(algorithm, topology, signature)};
      const double time =
          joins_racks ? cost_of(topology, signature, method).seconds() : estimate.of(algorithm, protocol);
      if (time < least || least == HUGE_VAL) {
        least = time;
        best = method;
      }
    }
  }
  return best;
}

}  // namespace

Method choose_method(const Topology& topology, const Signature& signature, const CommunicatorSettings& settings) {
  Method method;
  if (signature.op == Op::kAllToAll || signature.op == Op::kSendRecv) {
    const std::uint64_t message = signature.size.count / (signature.op == Op::kAllToAll ? topology.members : 1);
    // Sends have no LL128.
    const bool is_ll = settings.protocol ? settings.protocol == Protocol::kLl : message <= kLargestLlSend;
    method = {Algorithm::kDirect, is_ll ? Protocol::kLl : Protocol::kSimple};
  } else {
    method = fastest_by_estimate(topology, signature, settings);
    if (topology.mixes_vendors && signature.op != Op::kBroadcast) method.algorithm = Algorithm::kHierarchical;
  }
  method.channels = settings.channels.value_or(channels_for(method.algorithm, topology, signature));
  return method;
}

}  // namespace faultline
