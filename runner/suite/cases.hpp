#pragma once

#include "faultline/config/scenario.hpp"

namespace faultline {

struct Case {
  std::string name;    ///< unique in its suite, and what a baseline knows it by
  std::string replay;  ///< the command that runs it alone
  Scenario scenario;
};

/// The scenarios and campaigns at `paths`, which may be folders. All are checked before any runs. Throws
/// InputError.
std::vector<Case> gather_cases(const std::vector<std::string>& paths, const std::vector<std::string>& overrides);

}  // namespace faultline
