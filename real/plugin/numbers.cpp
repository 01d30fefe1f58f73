// Reads tensors in the host's memory for the Python part, which would spend longer in PyTorch's dispatcher than on
// the numbers.
#include <bit>
#include <cmath>

#include "faultline/core/comm/signature.hpp"
#include "faultline/real/plugin/faultline_program.h"

namespace faultline::plugin {
namespace {

float from_float16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1F;
  const auto fraction = static_cast<float>(bits & 0x3FF);
  if (exponent == 0x1F) return NAN;
  const float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

/// Calls `visit` with `count` elements that are spread evenly over all `size`.
template <class Element>
void visit_spread(const void* data, std::uint64_t size, std::uint64_t count, const auto& visit) {
  const auto* elements = static_cast<const Element*>(data);
  const std::uint64_t stride = count > 1 ? (size - 1) / (count - 1) : 1;
  if (stride == 1) {
    for (std::uint64_t i = 0; i < count; ++i) visit(elements[i]);
  } else {
    for (std::uint64_t i = 0; i < count; ++i) visit(elements[i * stride]);
  }
}

/// Only an infinity or a NaN has all bits of its exponent set.
template <class Bits>
bool are_finite(const void* data, std::uint64_t size, std::uint64_t count, Bits exponent) {
  Bits found = 0;
  visit_spread<Bits>(data, size, count, [&](Bits bits) { found |= (bits & exponent) == exponent ? 1 : 0; });
  return found == 0;
}

}  // namespace
}  // namespace faultline::plugin

using faultline::DataType;
using faultline::plugin::are_finite;
using faultline::plugin::visit_spread;

extern "C" {

void faultline_program_sample(const void* data, uint64_t size, uint64_t count, int type, float* sample) {
  const auto known = static_cast<DataType>(type);
  if (known == DataType::kFloat32)
    return visit_spread<float>(data, size, count, [&](float value) { *sample++ = value; });
  if (known == DataType::kFloat64)
    return visit_spread<double>(data, size, count, [&](double value) { *sample++ = static_cast<float>(value); });
  visit_spread<std::uint16_t>(data, size, count, [&](std::uint16_t bits) {
    *sample++ = known == DataType::kFloat16 ? faultline::plugin::from_float16(bits)
                                            : std::bit_cast<float>(std::uint32_t{bits} << 16);
  });
}

int faultline_program_are_finite(const void* data, uint64_t size, uint64_t count, int type) {
  const auto known = static_cast<DataType>(type);
  if (known == DataType::kFloat32) return are_finite<std::uint32_t>(data, size, count, 0x7F80'0000) ? 1 : 0;
  if (known == DataType::kFloat64) return are_finite<std::uint64_t>(data, size, count, 0x7FF0ULL << 48) ? 1 : 0;
  return are_finite<std::uint16_t>(data, size, count, known == DataType::kFloat16 ? 0x7C00 : 0x7F80) ? 1 : 0;
}

uint32_t faultline_program_sum_bits(const void* data, uint64_t bytes) {
  std::uint32_t sum = 0;
  visit_spread<std::uint16_t>(data, bytes / 2, bytes / 2, [&](std::uint16_t bits) { sum += bits; });
  return sum;
}
}
