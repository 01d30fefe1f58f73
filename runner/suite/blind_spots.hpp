#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faultline/runner/suite/cases.hpp"
#include "faultline/runner/suite/outcome.hpp"

namespace faultline {

/// Where the first detector of a suite's cases stops being right.
struct BlindSpots {
  /// The weakest fault of one kind that is still named with its class and ranks, in each of a few jobs.
  struct Weakest {
    std::string kind;
    std::string measure;
    int jobs = 0;
    std::vector<double> strengths;  ///< in order; fewer than `jobs` if some fail at any strength
  };

  /// A case that it gets wrong, with all taken out that the mistake does not need.
  struct Smallest {
    std::string from_case;
    int ranks = 0;
    std::string truth;
    std::string said;
    std::string scenario;  ///< as YAML
  };

  std::vector<Weakest> weakest;
  std::optional<Smallest> smallest;
};

/// `outcomes` are those of `cases`. None after Ctrl-C.
std::optional<BlindSpots> find_blind_spots(const std::vector<Case>& cases,
                                           const std::vector<CaseOutcome>& outcomes, int jobs);

}  // namespace faultline
