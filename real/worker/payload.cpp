#include "faultline/real/worker/payload.hpp"

#include <algorithm>
#include <cstring>

#include "faultline/core/comm/schedule.hpp"

namespace faultline::real {
namespace {

// A prime, so that no chunk that lands in the wrong place lands on its own pattern.
constexpr std::size_t kPeriod = 4099;
using Period = std::array<std::byte, kPeriod>;

/// The sum of these ranks' buffers, for one period from `offset` on.
Period pattern(std::span<const Rank> ranks, std::uint64_t salt, std::size_t offset) {
  static const auto kTwice = [] {
    std::array<std::byte, 2 * kPeriod> bytes{};
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(scramble(i % kPeriod));
    return bytes;
  }();
  Period sum{};
  for (const Rank rank : ranks) {
    add_bytes(sum, std::span(kTwice).subspan((hash_of(rank, salt) % kPeriod + offset) % kPeriod, kPeriod));
  }
  return sum;
}

bool repeats(std::span<const std::byte> bytes, const Period& period) {
  for (std::size_t at = 0; at < bytes.size(); at += kPeriod) {
    if (std::memcmp(&bytes[at], period.data(), std::min(kPeriod, bytes.size() - at)) != 0) return false;
  }
  return true;
}

bool has_own_output(Op op) { return op == Op::kAllToAll || op == Op::kSendRecv; }

}  // namespace

void add_bytes(std::span<std::byte> sum, std::span<const std::byte> more) {
  // A fixed block is what lets the compiler use vector instructions at -O2.
  using Block = unsigned char __attribute__((vector_size(16)));
  std::size_t i = 0;
  for (Block a, b; i + sizeof a <= more.size(); i += sizeof a) {
    std::memcpy(&a, &sum[i], sizeof a);
    std::memcpy(&b, &more[i], sizeof b);
    a += b;
    std::memcpy(&sum[i], &a, sizeof a);
  }
  for (; i < more.size(); ++i)
    sum[i] = static_cast<std::byte>(static_cast<int>(sum[i]) + static_cast<int>(more[i]));
}

std::size_t Payload::part_from(std::size_t sender) const {
  const Bytes size = uneven_sizes.empty() ? signature.size : uneven_sizes[sender];
  return part_of_all_to_all({signature.op, signature.type, size}, ranks.size()) * width_of(signature.type);
}

std::size_t Payload::buffer_size() const {
  const std::size_t parts = signature.op == Op::kAllToAll ? ranks.size() : 1;
  const std::size_t input = (signature.elements() + parts - 1) / parts * parts * width_of(signature.type);
  return has_own_output(signature.op) ? 2 * input : input;
}

void Payload::fill(std::span<std::byte> buffer) const {
  std::ranges::copy(data, buffer.begin());
  if (!data.empty()) return;
  const std::size_t input = buffer_size() / (has_own_output(signature.op) ? 2 : 1);
  const Period period = pattern({&ranks[member], 1}, salt, 0);
  for (std::size_t at = 0; at < input; at += kPeriod)
    std::memcpy(&buffer[at], period.data(), std::min(kPeriod, input - at));
}

bool Payload::is_right(std::span<const std::byte> buffer) const {
  std::ranges::copy(buffer.first(data.size()), data.begin());
  if (!data.empty()) return true;
  const std::size_t size = buffer_size();
  const std::size_t width = width_of(signature.type);
  const auto holds = [&](Slice place, std::span<const Rank> sources, std::size_t source_offset) {
    return repeats(buffer.subspan(place.offset, place.count), pattern(sources, salt, source_offset));
  };
  const auto part = [&](std::size_t bytes, std::size_t index) {
    const Slice elements = Slice{0, bytes / width}.part(index, ranks.size());
    return Slice{elements.offset * width, elements.count * width};
  };
  const auto from_each = [&](const auto& holds_part) {
    for (std::size_t source = 0; source < ranks.size(); ++source) {
      if (!holds_part(source, std::span(&ranks[source], 1))) return false;
    }
    return true;
  };

  switch (signature.op) {
    case Op::kAllReduce:
    case Op::kBarrier:
      return holds({0, size}, ranks, 0);
    case Op::kReduceScatter:
      return holds(part(size, member), ranks, part(size, member).offset);
    case Op::kAllGather:
      return from_each(
          [&](std::size_t i, auto source) { return holds(part(size, i), source, part(size, i).offset); });
    case Op::kBroadcast:
      return holds({0, size}, {ranks.data(), 1}, 0);
    case Op::kAllToAll:
      return from_each([&](std::size_t i, auto source) {
        return holds({size / 2 + part(size / 2, i).offset, part_from(i)}, source, part(size / 2, member).offset);
      });
    case Op::kSendRecv:
      return member == 0 || holds({size / 2, size / 2}, {ranks.data(), 1}, 0);
  }
  return false;
}

}  // namespace faultline::real
