#pragma once

#include <functional>
#include <optional>

#include "faultline/runner/plan/layouts.hpp"
#include "faultline/runner/shard/shard.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

struct PlanOptions {
  int jobs = 1;
  std::optional<Shard> shard;
  std::function<void(std::size_t done, std::size_t of)> on_progress;
};

struct PlanResult {
  std::string name;
  std::vector<Json> rows;  ///< the best first
  std::vector<std::string> warnings;
  std::size_t too_large = 0;  ///< layouts that do not fit in memory
  std::string scenario;       ///< the file that was planned, as YAML
  std::optional<Shard> shard;
  bool interrupted = false;
};

PlanResult run_plan(const LayoutSpace& space, const PlanOptions& options);

/// By cost where rows have one, and otherwise by their step.
void sort_plan(std::vector<Json>& rows);

/// The planned file with its first row's settings. There must be a row.
std::string winning_scenario(const PlanResult& result);

}  // namespace faultline
