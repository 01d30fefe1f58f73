#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace faultline::analyzer {

/// The value that `fraction` of the others lie below, rounding down: the median of two is the smaller.
/// Reorders the values, which must not be empty.
inline double quantile(std::span<double> values, double fraction) {
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

/// The last few values of a series.
template <std::size_t Capacity>
class Recent {
 public:
  void push(double value) { values_[count_++ % Capacity] = static_cast<float>(value); }
  void clear() { count_ = 0; }
  std::size_t size() const { return std::min(count_, Capacity); }

  /// 0 is the newest.
  double ago(std::size_t age) const { return values_[(count_ - 1 - age) % Capacity]; }

  double quantile_of_last(std::size_t count, double fraction) const {
    std::array<double, Capacity> last{};
    count = std::min(count, size());
    for (std::size_t age = 0; age < count; ++age) last[age] = ago(age);
    return quantile({last.data(), count}, fraction);
  }

  double median() const { return quantile_of_last(Capacity, 0.5); }

 private:
  std::array<float, Capacity> values_{};
  std::size_t count_ = 0;
};

}  // namespace faultline::analyzer
