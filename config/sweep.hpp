#pragma once

#include "faultline/config/scenario.hpp"

namespace faultline {

struct Point {
  Node params;        ///< a map from each swept key to its value here
  Scenario scenario;  ///< it has a study, without a sweep
  std::size_t number = 0;
};

/// All combinations of the file's sweep, with its last key varying fastest. A key that an override sets is not
/// swept. A point whose layout does not divide is left out, and `left_out` says why. Throws InputError for any
/// other invalid point, or if none is left.
std::vector<Point> load_points(const std::string& path, const std::vector<std::string>& overrides,
                               std::vector<std::string>* left_out = nullptr);

}  // namespace faultline
