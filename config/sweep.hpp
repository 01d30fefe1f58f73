#pragma once

#include "faultline/config/scenario.hpp"

namespace faultline {

struct Point {
  Node params;        ///< a map from each swept key to its value here
  Scenario scenario;  ///< it has a study, without a sweep
};

/// All combinations of the file's sweep, with its last key varying fastest. A key that an override sets is not
/// swept. Throws InputError if any point is invalid.
std::vector<Point> load_points(const std::string& path, const std::vector<std::string>& overrides);

}  // namespace faultline
