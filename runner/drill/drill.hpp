#pragma once

#include "faultline/runner/drill/cases.hpp"
#include "faultline/runner/run/run.hpp"

namespace faultline {

/// One run of the user's command.
struct DrillRun {
  RunResult result;
  std::string output;  ///< the end of what it printed, with its secrets masked
};

struct CaseScore {
  std::string name;
  std::optional<DrillRun> run;  ///< absent if the case means nothing for this job
  std::optional<bool> passed;   ///< absent if the job never met the fault
  std::optional<Duration> noticed_after;
  std::string why;
};

struct DrillResult {
  std::vector<std::string> command;
  DrillRun reference;
  std::uint64_t steps = 0;               ///< that each case is followed for
  Duration patience{};                   ///< for how long a job may be without a step
  std::optional<bool> is_deterministic;  ///< absent if no case has been run
  bool is_complete = true;
  std::vector<CaseScore> cases;
  std::vector<std::string> warnings;

  std::ptrdiff_t count(std::optional<bool> passed) const {
    return std::ranges::count(cases, passed, &CaseScore::passed);
  }
};

struct DrillOptions {
  /// The scenario for a job of so many ranks: its command, its limits, and any faults for a case of the user's
  /// own.
  std::function<Scenario(int ranks)> scenario_for;
  std::vector<std::string> only;  ///< of kDrillCases; empty for all, or for the user's own alone
  real::Address listen;
  std::string folder;  ///< in which each run gets its own; empty for /tmp
  std::function<void(const std::string& name, std::uint64_t steps)>
      on_start;  ///< 0 steps if they are not known yet
  std::function<void(std::uint64_t steps)> on_progress;
  std::function<void(const DrillResult&)> on_end;  ///< of each run
};

/// Runs the command without a fault, and then once for each case. Throws InputError for a job that cannot be
/// drilled, and BackendError for one that fails by itself.
DrillResult drill(const DrillOptions& options);

}  // namespace faultline
