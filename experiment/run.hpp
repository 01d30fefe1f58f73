#pragma once

#include "faultline/experiment/backends/backend.hpp"
#include "faultline/experiment/chronicle/chronicle.hpp"
#include "faultline/experiment/score.hpp"

namespace faultline {

struct DetectorResult {
  std::string name;
  std::vector<Diagnosis> diagnoses;
  Score score;
  std::string failure;  ///< why it stopped early, if it did
};

struct RunResult : RunOutcome {
  std::string scenario;
  std::string_view backend;
  std::uint64_t seed = 0;
  std::string recording_failure;
  std::optional<Chronicle> chronicle;
  std::vector<Injected> injected;
  std::vector<DetectorResult> detectors;
  bool is_scored = true;  ///< false for a job that was only watched, where the truth is unknown
  bool is_judged = false;
  std::vector<std::string> failures;  ///< of the scenario's expectations

  bool passed() const { return failures.empty() && backend_failure.empty(); }
};

/// The detectors and the chronicler of one run.
class Observers {
 public:
  /// Both must outlive it.
  Observers(const Scenario& scenario, const RunOptions& options);

  Panel& panel() { return panel_; }

  /// As things stand. Without `injected`, nothing is scored.
  RunResult result(RunOutcome outcome, const std::vector<Injected>* injected) const;

 private:
  const Scenario& scenario_;
  const RunOptions& options_;
  Chronicler chronicler_;
  LinkPeers link_peers_;
  Panel panel_;
};

/// On a backend that was made for this scenario and these options.
RunResult run_scenario(const Scenario& scenario, const RunOptions& options, Backend& backend);

RunResult run_scenario(const Scenario& scenario, const RunOptions& options = {});

}  // namespace faultline
