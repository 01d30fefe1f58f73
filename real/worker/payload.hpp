#pragma once

#include <span>

#include "faultline/core/comm/signature.hpp"

namespace faultline::real {

/// One member's buffer in one op. Its bytes follow from its rank and a salt, so that every member can work out the
/// right result by itself. Reductions add bytes modulo 256, which is exact in any order.
struct Payload {
  Signature signature;
  std::vector<Rank> ranks;  ///< by member
  int member = 0;
  std::uint64_t salt = 0;
  std::span<std::byte>
      data;  ///< if not empty, real data in place of the pattern; `is_right` puts the result there
  std::vector<Bytes> uneven_sizes;  ///< of an all-to-all, by member; the signature then has the largest

  /// The bytes that this member of an all-to-all sends to each.
  std::size_t part_from(std::size_t sender) const;

  /// Laid out as the op's schedule expects.
  std::size_t buffer_size() const;
  void fill(std::span<std::byte> buffer) const;
  bool is_right(std::span<const std::byte> buffer) const;
};

void add_bytes(std::span<std::byte> sum, std::span<const std::byte> more);

}  // namespace faultline::real
