#pragma once

#include <exception>
#include <functional>

#include "faultline/config/sweep.hpp"
#include "faultline/runner/shard/shard.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

struct StudyOptions {
  int jobs = 1;
  std::optional<Shard> shard;
  std::optional<std::string> folder;  ///< where finished work is kept, and looked for
  std::function<void(std::size_t done, std::size_t of)> on_progress;  ///< of each round of short runs or points
};

struct StudyResult {
  std::string name;
  std::vector<Json> rows;  ///< in the order of the sweep
  std::vector<std::string> warnings;
  std::optional<Shard> shard;
  std::exception_ptr error;  ///< what ended it early; the rows are those finished by then
  bool interrupted = false;

  bool is_complete() const { return !error && !interrupted; }
};

StudyResult run_study(const std::vector<Point>& points, const StudyOptions& options);

struct BestPoint {
  std::size_t row = 0;
  bool is_by_cost = false;
};

/// The most training for the money if all rows have a price, and otherwise the most training. It fits in memory if
/// any does. There must be a row.
BestPoint best_point(const std::vector<Json>& rows);

}  // namespace faultline
