#pragma once

#include <string>

#include <fmt/core.h>

#include "faultline/core/random.hpp"

namespace faultline {

/// Sixteen hex digits that tell texts apart. Not for secrets.
inline std::string fingerprint_of(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char c : text) hash = scramble(hash ^ static_cast<unsigned char>(c));
  return fmt::format("{:016x}", hash);
}

}  // namespace faultline
