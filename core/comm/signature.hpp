#pragma once

#include <string>

#include "faultline/core/names.hpp"
#include "faultline/core/random.hpp"
#include "faultline/core/ranks.hpp"
#include "faultline/core/units.hpp"

namespace faultline {

// Recorded telemetry holds these values: append only.
enum class Op : std::uint8_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kBroadcast,
  kAllToAll,
  kSendRecv,
  kBarrier
};
constexpr auto names_of(Op) {
  return name_list("all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all", "send_recv",
                   "barrier");
}

/// These are half of an all-reduce.
constexpr bool has_one_lap(Op op) { return op == Op::kAllGather || op == Op::kReduceScatter; }

enum class DataType : std::uint8_t { kFloat32, kBfloat16, kUint8, kFloat16, kFloat64, kInt32, kInt64 };
constexpr auto names_of(DataType) {
  return name_list("float32", "bfloat16", "uint8", "float16", "float64", "int32", "int64");
}

constexpr std::uint64_t width_of(DataType type) {
  constexpr std::array<std::uint64_t, 7> kWidths{4, 2, 1, 2, 8, 4, 8};
  return kWidths[static_cast<std::size_t>(type)];
}

/// What all members must agree on for a collective to work.
struct Signature {
  Op op = Op::kBarrier;
  DataType type = DataType::kFloat32;
  /// As in nccl-tests: the whole gathered buffer of an all-gather or reduce-scatter, and all that one rank sends
  /// in an all-to-all.
  Bytes size{4};

  constexpr std::uint64_t elements() const { return (size.count + width_of(type) - 1) / width_of(type); }
  constexpr std::uint64_t hash() const {
    return scramble(size.count << 8 | static_cast<std::uint64_t>(op) << 4 | static_cast<std::uint64_t>(type));
  }
  auto operator<=>(const Signature&) const = default;
};

/// A barrier is an all-reduce of one element, as in PyTorch.
constexpr Signature kBarrier{};

/// One rank's call on a communicator. Only a send_recv has peers, and it may lack either.
struct Call {
  Signature signature;
  Rank send_to = kNoRank;
  Rank receive_from = kNoRank;

  bool operator==(const Call&) const = default;
};

/// "all_reduce of 4MiB (float32)".
inline std::string to_string(const Signature& signature) {
  std::string text(name_of(signature.op));
  // A size of 0 stands for one that members need not agree on.
  if (signature == kBarrier || signature.size.count == 0) return text;
  return text.append(" of ").append(to_string(signature.size)).append(" (").append(name_of(signature.type)) + ')';
}

}  // namespace faultline
