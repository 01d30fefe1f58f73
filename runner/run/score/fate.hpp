#pragma once

#include "faultline/runner/run/backends/backend.hpp"
#include "faultline/runner/run/score/weights.hpp"

namespace faultline {

/// What became of a job under its faults.
struct JobFate {
  bool survived = true;                         ///< it ended well, or still trained at the end of the run
  std::optional<Duration> resumed_after;        ///< the longest from a fault's first effect until it trained again
  std::optional<std::uint64_t> steps_lost = 0;  ///< absent if unknown
  std::optional<bool> has_same_weights;         ///< absent if unknown
  std::optional<WeightsComparison> weights;
};

/// `undisturbed` is a run of the same script without faults, if there was one.
JobFate fate_of(const RunOutcome& run, const std::vector<Injected>& injected, const RunOutcome* undisturbed);

/// In words, each that the job has not met.
std::vector<std::string> unmet(const JobExpectation& expectation, const JobFate& fate);

/// When the first fault had its first effect, or kNever.
Duration first_effect_of(const std::vector<Injected>& injected);

}  // namespace faultline
