#pragma once

#include <functional>

#include "faultline/core/telemetry/report.hpp"
#include "faultline/faults/timeline.hpp"

namespace faultline {

/// Simulated ranks compute no numbers, so this says what the probe would read of them in one epoch. A NaN spoils
/// its rank's gradient in one step and everyone's in the next. Changed weights give another checksum from then on.
class SimulatedNumerics {
 public:
  /// `first_copy` gives the lowest rank that holds the same weights as a rank.
  SimulatedNumerics(Timeline& timeline, int ranks, std::function<Rank(Rank)> first_copy);

  static bool is_needed(const Timeline& timeline);

  /// For each report, in the order of time.
  Numerics read(const Report& report, Duration now);

 private:
  struct State {
    std::uint64_t steps = 0;
    std::optional<std::uint64_t> nan_step;
    std::optional<std::uint64_t> changed_step;
  };

  Timeline& timeline_;
  std::function<Rank(Rank)> first_copy_;
  std::vector<State> ranks_;
  std::optional<std::uint64_t> first_nan_step_;
};

}  // namespace faultline
