#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

namespace faultline {

/// The value that `fraction` of the others lie below, rounding down, so that of two peers it is the faster.
/// Reorders the values, which must not be empty.
auto quantile(std::ranges::random_access_range auto&& values, double fraction) {
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

/// Half way between the middle two of an even count. There must be a value.
template <class Value>
Value median(std::vector<Value> values) {
  const Value lower = quantile(values, 0.5);
  return (lower + *std::min_element(values.begin() + std::ssize(values) / 2, values.end())) / 2;
}

struct Summary {
  double count = 0;
  double mean = 0;
  double deviation = 0;

  /// Of the mean.
  double error() const { return deviation / std::sqrt(count); }
};

inline Summary summarize(std::span<const double> values) {
  Summary summary{static_cast<double>(values.size())};
  for (const double value : values) summary.mean += value / summary.count;
  for (const double value : values) summary.deviation += std::pow(value - summary.mean, 2);
  summary.deviation = std::sqrt(summary.deviation / std::max(summary.count - 1, 1.0));
  return summary;
}

/// A straight line by least squares.
struct Fit {
  Summary x;
  double slope = 0;
  double scatter = 0;  ///< the deviation of the points from it

  /// Of the slope.
  double error() const { return scatter / x.deviation / std::sqrt(x.count); }
};

inline Fit fit_line(std::span<const double> xs, std::span<const double> ys) {
  Fit fit{summarize(xs)};
  const double spread = std::pow(fit.x.deviation, 2) * (fit.x.count - 1);
  for (std::size_t i = 0; spread > 0 && i < xs.size(); ++i) fit.slope += (xs[i] - fit.x.mean) * ys[i] / spread;
  fit.scatter =
      std::sqrt(std::fdim(std::pow(summarize(ys).deviation, 2), std::pow(fit.slope * fit.x.deviation, 2)));
  return fit;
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
    return quantile(std::span(last).first(count), fraction);
  }

  double median() const { return quantile_of_last(Capacity, 0.5); }

 private:
  std::array<float, Capacity> values_{};
  std::size_t count_ = 0;
};

}  // namespace faultline
