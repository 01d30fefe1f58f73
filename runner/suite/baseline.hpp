#pragma once

#include "faultline/runner/suite/outcome.hpp"

namespace faultline {

constexpr std::string_view kBaselineFormat = "faultline-baseline";

struct Regression {
  std::string case_name;
  std::string detector;  ///< empty if it concerns the case's expectations
  std::string reason;
  std::string replay;
};

/// A line for each case, so that changes read well in a diff.
std::string baseline_text(const std::vector<CaseOutcome>& outcomes);

/// Throws InputError.
std::vector<CaseOutcome> read_baseline(const std::string& path);

/// It then knows nothing of flaws, and must be compared with `outcome_ignoring_flaws`.
bool is_of_first_release(const CaseOutcome& stored);

/// How a case has become worse than it was.
std::vector<Regression> regressions_of(const CaseOutcome& now, const CaseOutcome& before);

}  // namespace faultline
