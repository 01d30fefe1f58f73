#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/core/job/step_log.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/engine/engine.hpp"
#include "faultline/sim/fidelity.hpp"
#include "faultline/sim/logs/failure_logs.hpp"

namespace faultline::sim {

struct SimulationSettings {
  Duration duration{};
  Fidelity fidelity = Fidelity::kFlow;
  TelemetrySettings telemetry;
  std::uint64_t seed = 0;
  FlightDumps* dumps = nullptr;  ///< gets the flight recorders if the job ends hung
  Ending* ending = nullptr;      ///< and, with them, what its logs need
  Supervisor* supervisor = nullptr;
  std::function<Rank(Rank)> first_copy = std::identity();  ///< of a rank's weights
};

/// Runs the job under the timeline's faults for the whole duration, hung or not, and sends its telemetry to
/// `sink`. A process can have only one in the step fidelity at a time.
StepStatistics simulate(const Job& job, Timeline& timeline, const SimulationSettings& settings,
                        TelemetrySink& sink);

struct TimedSteps : StepStatistics {
  engine::Engine::Account account;
};

/// The job's first `count` steps, with nobody to hear its telemetry. Throws if fewer than two end within a year.
TimedSteps simulate_steps(const Job& job, Timeline& timeline, std::uint64_t count);

}  // namespace faultline::sim
