#pragma once

#include "faultline/real/torch/course.hpp"

namespace faultline {

/// A run's weights against those of the same job without faults.
struct WeightsComparison {
  bool is_repeatable = true;   ///< the two runs were the same to the bit until the first fault
  bool starts_midway = false;  ///< with what the other run had after some steps, so it has found that one's files
  bool are_identical = true;   ///< to the bit, in every step that both have made
  std::optional<std::uint64_t> parted_in;  ///< the step in which they came to differ by more than rounding
  bool has_other_rate = false;             ///< of learning, in that step
};

WeightsComparison compare_weights(const real::JobCourse& run, const real::JobCourse& undisturbed,
                                  Duration first_fault);

}  // namespace faultline
