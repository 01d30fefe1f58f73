#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/core/job/step_log.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/faults/timeline.hpp"
#include "faultline/sim/fidelity.hpp"
#include "faultline/sim/logs/failure_logs.hpp"

namespace faultline::sim {

/// Of the flow fidelity; each includes those before it. Fewer are only for checking that they change nothing.
enum class Shortcuts { kNone, kOwnClocks, kSteadySteps };

struct SimulationSettings {
  Duration duration{};
  Fidelity fidelity = Fidelity::kFlow;
  TelemetrySettings telemetry;
  std::uint64_t seed = 0;
  Shortcuts shortcuts = Shortcuts::kSteadySteps;
  FlightDumps* dumps = nullptr;  ///< gets the flight recorders if the job ends hung
  Ending* ending = nullptr;      ///< and, with them, what its logs need
  Supervisor* supervisor = nullptr;
  std::optional<std::uint64_t> most_steps;  ///< it ends early after so many, or at Ctrl-C
};

/// Runs the job under the timeline's faults for the whole duration, hung or not, and sends its telemetry to
/// `sink`. One simulation at a time in a process.
StepStatistics simulate(const Job& job, Timeline& timeline, const SimulationSettings& settings,
                        TelemetrySink& sink);

/// The job's first `count` steps, with nobody to hear its telemetry. Throws if fewer than two end within a year.
StepStatistics simulate_steps(const Job& job, Timeline& timeline, std::uint64_t seed, std::uint64_t count);

}  // namespace faultline::sim
