#include "faultline/support/intervals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace faultline {
namespace {

namespace math = boost::math;

// Of a two-sided 95% interval.
constexpr double kLowerTail = 0.025;
constexpr double kUpperTail = 0.975;

}  // namespace

Estimate proportion(int successes, int trials) {
  const double z = quantile(math::normal(), kUpperTail);
  const double n = trials;
  const double p = successes / n;
  const double centre = (p + z * z / (2 * n)) / (1 + z * z / n);
  const double reach = z * std::sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n);
  return {p, std::clamp(centre - reach, 0.0, p), std::clamp(centre + reach, p, 1.0)};
}

Estimate rate(int events, double exposure) {
  const auto bound = [&](int count, double tail) {
    return quantile(math::chi_squared(2.0 * count), tail) / 2 / exposure;
  };
  return {events / exposure, events == 0 ? 0 : bound(events, kLowerTail), bound(events + 1, kUpperTail)};
}

Estimate mean_of(const std::vector<double>& values) {
  const auto n = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / n;
  if (values.size() == 1) return {mean, mean, mean};
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double reach = quantile(math::students_t(n - 1), kUpperTail) * std::sqrt(squares / (n - 1) / n);
  return {mean, mean - reach, mean + reach};
}

Estimate percentile(const std::vector<double>& values, double fraction) {
  using RoundingUp = math::policies::policy<math::policies::discrete_quantile<math::policies::integer_round_up>>;
  const auto n = static_cast<double>(values.size());
  const auto at = [&](double place) {
    return values[static_cast<std::size_t>(std::clamp(std::ceil(place), 1.0, n)) - 1];
  };
  const math::binomial_distribution<double, RoundingUp> values_below(n, fraction);
  return {at(n * fraction), at(quantile(values_below, kLowerTail)), at(quantile(values_below, kUpperTail) + 1)};
}

}  // namespace faultline
