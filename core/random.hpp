#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

namespace faultline {

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014): every input bit moves every output bit.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

template <class... Parts>
constexpr std::uint64_t hash_of(Parts... parts) {
  std::uint64_t hash = 0;
  ((hash = scramble(hash ^ static_cast<std::uint64_t>(parts))), ...);
  return hash;
}

/// Append only: a source's number is part of what a seed means.
enum class RandomSource {
  kJitter,
  kGpuSpread,
  kSequenceImbalance,
  kGcPause,
  kReportLoss,
  kClockSkew,
  kCampaign,
  kFailures,
  kWeights,
  kNetwork,
  kDuty,
  kLogs
};

/// Draws are addressed, not consumed: draw (rank 3, step 9) is the same whatever else was drawn, and in whatever
/// order. So a fault changes no noise, and both fidelities see the same.
class RandomStream {
 public:
  RandomStream(std::uint64_t seed, RandomSource source) : key_(hash_of(seed, source)) {}

  /// In (0, 1).
  template <class... Address>
  double uniform(Address... address) const {
    return to_unit(hash_of(key_, address...));
  }

  template <class... Address>
  double normal(Address... address) const {
    return normal_from(hash_of(key_, address...));
  }

  /// For many draws whose addresses begin alike: `normal(a, b, c)` is `normals_after(prefix(a, b), c)`.
  template <class... Address>
  std::uint64_t prefix(Address... address) const {
    return hash_of(key_, address...);
  }
  static void normals_after(std::span<const std::uint64_t> prefixes, std::uint64_t last, double* draws);

  /// With mean 1.
  template <class... Address>
  double exponential(Address... address) const {
    return -std::log(uniform(address...));
  }

 private:
  static double to_unit(std::uint64_t bits) { return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52; }

  static double normal_from(std::uint64_t bits);

  std::uint64_t key_;
};

}  // namespace faultline
