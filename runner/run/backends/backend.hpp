#pragma once

#include <functional>

#include "faultline/config/scenario.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/interrupts.hpp"
#include "faultline/core/job/step_log.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/faults/timeline.hpp"
#include "faultline/real/torch/course.hpp"
#include "faultline/real/training/weights.hpp"
#include "faultline/real/wire/address.hpp"
#include "faultline/recovery/controller.hpp"
#include "faultline/runner/analysis/telemetry_fanout.hpp"
#include "faultline/runner/estimate/throughput.hpp"
#include "faultline/runner/run/live/diagnosis_event.hpp"
#include "faultline/sim/fidelity.hpp"
#include "faultline/sim/logs/failure_logs.hpp"

namespace faultline {

/// For a scenario whose command is a launcher, which starts all ranks by itself.
struct Attachment {
  real::Address listen;                ///< where the ranks call this process
  std::optional<real::Address> watch;  ///< the analyzer, if that is not this process
  bool has_scenario = false;           ///< otherwise the job has no duration and no size, and is only watched
  bool keeps_standard_output = true;   ///< otherwise the job prints to standard error
  bool ends_on_hang = false;
};

/// For one run of a drill. The job may be of any size, and prints only to `on_job_output`.
struct DrillControl {
  std::function<bool(const real::JobCourse&, Duration now)> is_over;  ///< both on the machine's clock
  std::string folder;  ///< in which the run gets its own; empty for /tmp
};

/// What only a user's own job takes.
struct ScriptOptions {
  std::optional<Attachment> attachment;
  std::optional<DrillControl> drill;
  std::string log_folder;    ///< for each rank's output; empty for none
  std::string calls_folder;  ///< for each rank's calls, which make a twin; empty for none
  std::function<void(std::string_view)> on_job_output;  ///< without a log folder
  std::function<void(const DiagnosisEvent&)> on_event;
  /// Words to add to the evidence of a diagnosis that has changed.
  std::function<std::string(const Diagnosis&)> remark_on;
  std::function<void(const std::string&)> on_notice;
};

struct RunOptions {
  std::string backend;  ///< empty for the one that the workload calls for
  sim::Fidelity fidelity = sim::Fidelity::kFlow;
  std::optional<std::string> record_to;           ///< a folder for the telemetry
  std::string flight_folder;                      ///< for the flight recorders after a hang; empty for none
  std::function<void(Duration now)> on_progress;  ///< once a telemetry period
  std::function<void(const std::string&)> on_warning;
  bool keeps_timeline = false;
  bool outlives_detectors = false;  ///< a user's detector that breaks then fails alone, and the run goes on
  bool estimates_damage = false;    ///< also of a fault that comes before any healthy step
  ScriptOptions script;
};

/// What only a simulation gives. Real ranks write their own dumps and logs.
struct SimulatedOutcome {
  sim::Fidelity fidelity{};
  FlightDumps dumps;
  sim::Ending ending;  ///< for its logs
};

/// What only our own workers give.
struct WorkerOutcome {
  std::uint64_t wrong_results = 0;
  std::optional<real::Weights> weights;
};

/// What only a user's own job gives.
struct ScriptOutcome {
  std::optional<real::JobCourse> course;
  std::optional<int> ended_with;  ///< the status of its first program to fail, or 0; absent if we have ended it
  int exit_status = 0;            ///< of a launcher
};

/// What a backend has measured.
struct RunOutcome {
  std::string provenance;  ///< where its figures come from, as in "measured on host processes"
  int ranks = 0;
  Duration duration{};
  StepStatistics steps;
  std::optional<Throughput> throughput;  ///< at the median step
  std::vector<RoleMemory> memory;
  bool interrupted = false;
  std::optional<std::vector<Recovery>> recoveries;  ///< if the scenario has a policy, or the job is a user's
  std::vector<std::string> warnings;
  std::string backend_failure;  ///< if not empty, the result is what was measured until then
  std::optional<SimulatedOutcome> simulated;
  WorkerOutcome workers;
  ScriptOutcome script;
};

/// A user's command has ended, or been ended, before all ranks had joined a job.
class JobNeverJoined : public BackendError {
 public:
  JobNeverJoined(const std::string& why, int its_exit_status, bool by_interrupt)
      : BackendError(why), exit_status(its_exit_status), is_interrupted(by_interrupt) {}

  int exit_status;
  bool is_interrupted;
};

/// One way to run a scenario's job.
class Backend {
 public:
  virtual ~Backend() = default;

  /// True if a launcher started this process as a rank other than 0. It has then done its part, and has no result.
  virtual bool follow() { return false; }

  /// Announces the job's manifest to the fanout once it is known, and then sends it the telemetry.
  virtual RunOutcome run(Timeline& timeline, TelemetryFanout& fanout) = 0;
};

/// Each is one file in this folder, and one line in backends.inc.
struct BackendKind {
  std::string_view name;
  std::string_view meaning;
  /// Starts nothing. Throws BackendError if the backend is missing, and InputError if the scenario does not fit
  /// it. Both arguments must outlive the backend.
  std::unique_ptr<Backend> (*make)(const Scenario&, const RunOptions&) = nullptr;
  bool is_simulated = false;
};

std::span<const BackendKind> backend_kinds();

/// The one that the options name, or else the workload's. Throws InputError.
const BackendKind& backend_kind(const Scenario& scenario, const RunOptions& options);

}  // namespace faultline
