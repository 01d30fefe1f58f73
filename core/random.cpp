// Box and Muller's normal draw. The C library's logarithm and cosine would be a quarter of a simulation's time, as
// they cannot be vectorised. These series are right to eleven digits, and the same on every machine.
#include "faultline/core/random.hpp"

#include <array>
#include <bit>

#include "faultline/core/vectorised.hpp"

namespace faultline {
namespace {

template <std::size_t kTerms>
inline double polynomial(double x, const std::array<double, kTerms>& highest_first) {
  double sum = 0;
#pragma GCC unroll 16
  for (const double coefficient : highest_first) sum = sum * x + coefficient;
  return sum;
}

/// Splits off the power of two that leaves a number between the roots of a half and of two.
inline double logarithm(double x) {
  constexpr auto kRootOfHalf = std::bit_cast<std::uint64_t>(1 / std::numbers::sqrt2);
  constexpr auto kOne = std::bit_cast<std::uint64_t>(1.0);
  const std::uint64_t shifted = std::bit_cast<std::uint64_t>(x) + (kOne - kRootOfHalf);
  const double exponent =
      std::bit_cast<double>(shifted >> 52 | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const auto rest = std::bit_cast<double>((shifted << 12 >> 12) + kRootOfHalf);
  const double t = (rest - 1) / (rest + 1);
  return exponent * std::numbers::ln2 +
         t * polynomial<7>(t * t, {2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2});
}

/// Of an angle in turns, from 0 to 1.
inline double cosine(double turns) {
  const double x = 2 * std::numbers::pi * (std::abs(turns - 0.5) - 0.25);
  return x * polynomial<8>(x * x, {-1.0 / 1307674368000, 1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880,
                                   -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1});
}

inline double normal_of(double radial, double angular) {
  return std::sqrt(-2 * logarithm(radial)) * cosine(angular);
}

}  // namespace

double RandomStream::normal_from(std::uint64_t bits) { return normal_of(to_unit(bits), to_unit(scramble(bits))); }

FAULTLINE_VECTORISED void RandomStream::normals_after(std::span<const std::uint64_t> prefixes, std::uint64_t last,
                                                      double* draws) {
  constexpr std::size_t kBatch = 64;
  std::array<double, kBatch> angles{};
  for (std::size_t first = 0; first < prefixes.size(); first += kBatch, draws += kBatch) {
    const std::size_t count = std::min(kBatch, prefixes.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t bits = scramble(prefixes[first + i] ^ last);
      draws[i] = to_unit(bits);
      angles[i] = to_unit(scramble(bits));
    }
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) draws[i] = normal_of(draws[i], angles[i]);
  }
}

}  // namespace faultline
