#pragma once

#include <vector>

#include "faultline/core/diagnosis.hpp"
#include "faultline/detectors/analyzer/efforts.hpp"
#include "faultline/detectors/analyzer/statistics.hpp"

namespace faultline::analyzer {

/// What a healthy job loses because all wait for whoever has the most work: always the same stage, or in each step
/// another rank.
class Imbalances {
 public:
  explicit Imbalances(const JobView& view) : view_(view), roles_(view.roles().size()), last_(view.ranks()) {}

  void observe(const std::vector<Effort>& efforts, const Window& window);

  std::vector<Imbalance> list() const;

 private:
  struct Load {
    double mean = 0;         ///< summed over windows
    Recent<256> above_mean;  ///< of the busiest rank
    int windows = 0;
  };

  const JobView& view_;
  std::vector<Load> roles_;
  std::vector<float> last_;  ///< by rank: its own time in the window before
};

}  // namespace faultline::analyzer
