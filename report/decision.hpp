#pragma once

#include "faultline/report/study.hpp"

namespace faultline {

/// What a study's best point is best in, with each row's figure.
struct Measure {
  std::string title;
  bool is_cost = false;                        ///< so less is better
  std::vector<std::array<double, 3>> figures;  ///< by row: the mean and its 95% interval
};

/// A study's result as it is put before a manager.
struct Decision {
  std::size_t row = 0;
  Measure measure;
  Cells labels;  ///< by row
  std::string verdict;
  Cells reasons;        ///< its margin and its cost
  Cells sensitivities;  ///< what would change it
  Cells assumptions;
};

/// There must be a row.
Decision decision_of(const std::vector<Json>& rows);

/// A swept value in a few words.
std::string short_text(const Json& value);

}  // namespace faultline
