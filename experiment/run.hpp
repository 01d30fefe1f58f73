#pragma once

#include "faultline/experiment/backends/backend.hpp"
#include "faultline/experiment/chronicle/chronicle.hpp"
#include "faultline/experiment/score.hpp"

namespace faultline {

struct DetectorResult {
  std::string name;
  std::vector<Diagnosis> diagnoses;
  Score score;
};

struct RunResult : RunOutcome {
  std::string scenario;
  std::string_view backend;
  std::uint64_t seed = 0;
  std::string recording_failure;
  std::optional<Chronicle> chronicle;
  std::vector<Injected> injected;
  std::vector<DetectorResult> detectors;
  bool is_judged = false;
  std::vector<std::string> failures;  ///< of the scenario's expectations

  bool passed() const { return failures.empty() && backend_failure.empty(); }
};

/// On a backend that was made for this scenario and these options.
RunResult run_scenario(const Scenario& scenario, const RunOptions& options, Backend& backend);

RunResult run_scenario(const Scenario& scenario, const RunOptions& options = {});

}  // namespace faultline
