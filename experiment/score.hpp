#pragma once

#include "faultline/experiment/scenario/scenario.hpp"
#include "faultline/faults/truth.hpp"

namespace faultline {

struct Verdict {
  enum class Kind { kRight, kWrong, kVague };  ///< vague: a true alarm that names no class

  Kind kind = Kind::kWrong;
  std::optional<Duration> latency;  ///< from the first effect of the fault that it concerns
};

constexpr auto names_of(Verdict::Kind) { return name_list("right", "wrong", "vague"); }

/// One detector against the truth.
struct Score {
  std::vector<Verdict> verdicts;  ///< by diagnosis
  std::vector<RightAnswer> missed;
};

// Both match class and rank, pair by pair. Telemetry cannot tell one fault on two ranks from two faults at one
// time, so it does not matter how the pairs are grouped into diagnoses.

Score score(const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected);

/// A sentence for each expectation that is not met, and for each diagnosis that was not expected.
std::vector<std::string> unmet(const std::vector<Expectation>& expectations,
                               const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected);

}  // namespace faultline
