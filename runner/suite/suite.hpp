#pragma once

#include <filesystem>

#include "faultline/runner/shard/shard.hpp"
#include "faultline/runner/suite/baseline.hpp"
#include "faultline/runner/suite/blind_spots.hpp"
#include "faultline/runner/suite/cases.hpp"
#include "faultline/runner/suite/summary.hpp"

namespace faultline {

struct SuiteOptions {
  int jobs = 1;
  std::optional<std::vector<CaseOutcome>> baseline;
  std::optional<Shard> shard;
  bool has_controls = false;                        ///< each faulty case also runs without its faults
  std::optional<std::filesystem::path> unfinished;  ///< a folder of its own, to resume from
  std::function<void(std::size_t cases)> on_resume;
  std::function<void(std::size_t done, std::size_t of)> on_progress;
};

struct SuiteResult {
  std::vector<CaseOutcome> outcomes;  ///< in the order of the cases
  std::vector<DetectorSummary> detectors;
  std::vector<Regression> regressions;
  std::vector<std::string> warnings;
  std::exception_ptr error;  ///< what ended it early; the outcomes are those finished by then
  bool interrupted = false;
  std::optional<Shard> shard;
  std::optional<BlindSpots> blind_spots;

  bool is_complete() const { return !error && !interrupted; }
  bool passed() const {
    return is_complete() && regressions.empty() &&
           std::ranges::all_of(outcomes, [](const CaseOutcome& outcome) { return outcome.failures.empty(); });
  }
};

/// Simulates the cases. Throws InputError for a baseline that knows none of them.
SuiteResult run_suite(std::vector<Case> cases, const SuiteOptions& options);

}  // namespace faultline
