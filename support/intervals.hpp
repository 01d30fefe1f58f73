#pragma once

#include <vector>

namespace faultline {

/// A figure with its 95% confidence interval.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// Wilson's interval. There must be a trial.
Estimate proportion(int successes, int trials);

/// Garwood's interval for a Poisson rate. The exposure must be above 0.
Estimate rate(int events, double exposure);

/// Student's interval. There must be a value; a single one is its own interval.
Estimate mean_of(const std::vector<double>& values);

/// The interval is between order statistics, and ends at the sample's extremes where it has too few values.
/// The values must be sorted, and not empty.
Estimate percentile(const std::vector<double>& values, double fraction);

}  // namespace faultline
