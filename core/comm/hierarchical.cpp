#include <map>

#include "faultline/core/comm/algorithms.hpp"
#include "faultline/core/error.hpp"

namespace faultline {
namespace {

// An all-reduce needs only enough blocks to keep every rail and both directions of the border busy.
constexpr std::uint64_t kMostAllReduceBlocks = 64;
constexpr std::uint64_t kLeastBlock = 64 << 10;

constexpr std::uint64_t kLeastChunk = 32 << 10;
constexpr std::uint64_t kMostChunks = 128;

// Every block of an all-gather or a reduce-scatter has a connection to every member.
constexpr std::uint64_t kMostMembersMovingData = 2048;
constexpr std::uint64_t kMostMembersPricedByBlock = 16;

/// One vendor's members, in the order of each channel's ring.
class Side {
 public:
  Side(const Placement& placement, int first_member, int channels) : first_(first_member) {
    for (int channel = 0; channel < channels; ++channel) {
      for (int& member : rings_.emplace_back(placement.ring(channel))) member += first_member;
    }
  }

  int size() const { return static_cast<int>(rings_.front().size()); }
  int member(int index) const { return first_ + index % size(); }

  std::vector<int> ring_from(int member, int channel) const {
    std::vector<int> order = rings_[channel];
    std::rotate(order.begin(), std::ranges::find(order, member), order.end());
    return order;
  }

 private:
  int first_;
  std::vector<std::vector<int>> rings_;
};

/// After HetCCL. Each block has an owner, and a border rank on the other side. Both vendors reduce it among
/// themselves; the border rank sends its side's sum across as a plain copy; and the rank that receives it reduces
/// it into the owner, within their own vendor. Gathering takes the way back. Blocks move in chunks, so the phases
/// overlap.
class Hierarchical final : public Schedule {
 public:
  Hierarchical(const std::array<Side, 2>& sides, int channels, const Signature& signature, int blocks, int chunks)
      : Schedule(sides[0].size() + sides[1].size(), channels, chunks, signature.elements()),
        blocks_(blocks),
        // One small block is all latency, which a tree pays less often than a ring.
        fan_(blocks == 1 ? 2 : 1) {
    for (int block = 0; block < blocks; ++block) {
      const int owner = static_cast<int>(static_cast<std::int64_t>(block) * members() / blocks);
      const bool in_first = owner < sides[0].size();
      const Side& abroad = sides[in_first ? 1 : 0];
      const int channel = block % channels;
      const Way way{block, channel, sides[in_first ? 0 : 1].ring_from(owner, channel),
                    abroad.ring_from(abroad.member(block), channel)};
      const int reduced_at = signature.op == Op::kAllGather ? 0 : reduce(way);
      if (signature.op != Op::kReduceScatter) gather(way, reduced_at);
    }
  }

  Message message(const Connection& connection, int index) const override {
    const Slice chunk = block_of(connection.role / 2).part(index, messages_per_connection());
    return {.source = chunk, .destination = chunk.offset, .reduce = connection.role % 2 == 1};
  }

 private:
  /// The owner leads `home`, and the border rank `abroad`.
  struct Way {
    int block;
    int channel;
    std::vector<int> home;
    std::vector<int> abroad;
  };

  Slice block_of(int block) const { return Slice{0, buffer_elements()}.part(block, blocks_); }
  int above(int position) const { return (position - 1) / fan_; }
  int depth(int position) const {
    return fan_ == 1 ? position : static_cast<int>(std::bit_width(static_cast<unsigned>(position + 1))) - 1;
  }
  int height(const std::vector<int>& order) const { return depth(static_cast<int>(order.size()) - 1); }

  void add(const Way& way, int from, int to, int round, bool reduces) {
    connect({from, to, way.channel, round, block_of(way.block).count, 2 * way.block + (reduces ? 1 : 0),
             tracks_[{from, to, way.channel}]++});
  }

  /// Returns the round from which the owner has the sum of the first chunk.
  int reduce(const Way& way) {
    // Sums run along the ring, the same way as copies do, and end at its head.
    const auto at = [](const std::vector<int>& order, int position) {
      return order[(order.size() - position) % order.size()];
    };
    for (const std::vector<int>* order : {&way.home, &way.abroad}) {
      for (int i = 1; i < std::ssize(*order); ++i)
        add(way, at(*order, i), at(*order, above(i)), height(*order) - depth(i), true);
    }
    const int owner = way.home.front();
    if (way.home.size() == 1) {
      add(way, way.abroad.front(), owner, height(way.abroad), true);
      return height(way.abroad) + 1;
    }
    // The owner's successor gave its own chunk away in round 0, so its buffer is free to take the other side's.
    const int crossing = std::max(height(way.abroad), 1);
    add(way, way.abroad.front(), way.home[1], crossing, false);
    add(way, way.home[1], owner, crossing + 1, true);
    return std::max(height(way.home), crossing + 2);
  }

  void gather(const Way& way, int round) {
    const auto spread = [&](const std::vector<int>& order, int first) {
      for (int i = 1; i < std::ssize(order); ++i) add(way, order[above(i)], order[i], first + depth(i) - 1, false);
    };
    spread(way.home, round);
    add(way, way.home.front(), way.abroad.front(), round, false);
    spread(way.abroad, round + 1);
  }

  int blocks_;
  int fan_;
  std::map<std::array<int, 3>, int> tracks_;
};

/// The bytes of a hierarchical all-gather or reduce-scatter, with all blocks on a link as one connection. Each
/// block goes round both vendors' rings, and crosses once. Its messages have sizes, and no places.
class HierarchicalTraffic final : public Schedule {
 public:
  HierarchicalTraffic(const std::array<Side, 2>& sides, int channels, const Signature& signature)
      : Schedule(sides[0].size() + sides[1].size(), channels, std::max(sides[0].size(), sides[1].size()),
                 signature.elements()) {
    for (const int home : {0, 1}) {
      const int size = sides[home].size();
      for (int channel = 0; channel < channels && size > 1; ++channel) {
        const std::vector<int> ring = sides[home].ring_from(sides[home].member(0), channel);
        for (int i = 0; i < size; ++i)
          connect({ring[i], ring[(i + 1) % size], channel, 0, buffer_elements() / channels * (size - 1) / size});
      }
      for (int i = 0; i < size; ++i) {
        std::pair ends(sides[home].member(i), sides[1 - home].member(sides[home].member(i)));
        if (signature.op == Op::kReduceScatter) std::swap(ends.first, ends.second);
        connect({ends.first, ends.second, i % channels, 0, buffer_elements() / members()});
      }
    }
  }

  Message message(const Connection& connection, int index) const override {
    return {Slice{0, connection.elements}.part(index, messages_per_connection())};
  }
};

}  // namespace

std::unique_ptr<Schedule> hierarchical_schedule(const Placement& first, const Placement& second, int channels,
                                                const Signature& signature, bool moves_data) {
  const std::uint64_t members = first.members() + second.members();
  const std::array sides{Side(first, 0, channels), Side(second, first.members(), channels)};
  if (has_one_lap(signature.op) && !moves_data && members > kMostMembersPricedByBlock)
    return std::make_unique<HierarchicalTraffic>(sides, channels, signature);
  std::uint64_t blocks = members;
  if (!has_one_lap(signature.op)) {
    blocks =
        std::clamp<std::uint64_t>(signature.size.count / kLeastBlock, 1, std::min(members, kMostAllReduceBlocks));
  } else if (members > kMostMembersMovingData) {
    throw InputError(
        "an all_gather or reduce_scatter across vendors has at most 2,048 real ranks; use a smaller group");
  }
  const std::uint64_t chunks = std::clamp<std::uint64_t>(signature.size.count / blocks / kLeastChunk, 1,
                                                         std::min(8 * members, kMostChunks));
  return std::make_unique<Hierarchical>(sides, channels, signature, static_cast<int>(blocks),
                                        static_cast<int>(chunks));
}

}  // namespace faultline
