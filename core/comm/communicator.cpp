#include "faultline/core/comm/communicator.hpp"

#include <bit>

#include "faultline/core/comm/algorithms.hpp"
#include "faultline/core/error.hpp"

namespace faultline {
namespace {

// Each rail carries one ring, or both trees.
constexpr int kRingsPerRail = 1;
constexpr int kTreesPerRail = 2;

}  // namespace

Communicator::Communicator(const Cluster& cluster, Ranks ranks, const CommunicatorSettings& settings)
    : ranks_(std::move(ranks)), placement_(cluster, ranks_), settings_(settings), nic_(cluster.nic) {}

int Communicator::member_of(Rank rank) const {
  const auto found = std::ranges::lower_bound(ranks_, rank);
  ensure(found != ranks_.end() && *found == rank, "a rank uses only its own communicators");
  return static_cast<int>(found - ranks_.begin());
}

int Communicator::channels(const Signature& signature, int per_rail) const {
  if (settings_.channels) return *settings_.channels;
  constexpr std::uint64_t kLeastBytesPerChannel = 4096;
  const int for_all_rails = std::clamp(placement_.rails() * per_rail, 2, CommunicatorSettings::kMostChannels);
  return static_cast<int>(
      std::clamp<std::uint64_t>(signature.size.count / kLeastBytesPerChannel, 1, for_all_rails));
}

Algorithm Communicator::all_reduce_algorithm(const Signature& signature) const {
  if (settings_.algorithm != Algorithm::kAuto) return settings_.algorithm;
  if (placement_.domains() == 1) return Algorithm::kRing;

  // A ring pays a latency for each member; a tree only for each level, but its busiest NIC carries more.
  const double latency = to_seconds(nic_.latency);
  const double transfer = to_seconds(signature.size / nic_.bandwidth) / placement_.rails();
  const double n = size();
  const double ring = 2 * (n - 1) * (latency + transfer / n);

  const auto levels = static_cast<int>(std::bit_width(static_cast<unsigned>(placement_.domains()))) - 1;
  const int hops = 2 * (levels + size() / placement_.domains() - 1);
  const int chunks = pipeline_chunks(Bytes{signature.size.count / channels(signature, kTreesPerRail)}, hops);
  const double tree = (chunks + hops - 1) * (latency + 2 * transfer / chunks);
  return tree < ring ? Algorithm::kTree : Algorithm::kRing;
}

std::unique_ptr<Schedule> Communicator::schedule(const Signature& signature) const {
  switch (signature.op) {
    case Op::kAllReduce:
    case Op::kBarrier:
      if (all_reduce_algorithm(signature) == Algorithm::kTree) {
        return tree_schedule(placement_, channels(signature, kTreesPerRail), signature);
      }
      [[fallthrough]];
    case Op::kAllGather:
    case Op::kReduceScatter:
      return ring_schedule(placement_, channels(signature, kRingsPerRail), signature);
    case Op::kBroadcast:
      return broadcast_schedule(placement_, channels(signature, kRingsPerRail), signature);
    case Op::kAllToAll:
      return all_to_all_schedule(size(), signature);
    case Op::kSendRecv:
      // A pair has one path, so a second channel would only share it.
      return send_schedule(settings_.channels.value_or(1), signature);
  }
  throw std::logic_error("every op has a schedule");
}

}  // namespace faultline
