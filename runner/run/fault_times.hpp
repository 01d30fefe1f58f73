#pragma once

#include "faultline/runner/run/backends/backend.hpp"

namespace faultline {

/// The scenario's faults for a simulation, with a time for each that waits for a step or a checkpoint. A seed
/// always gives the same run, so it is simulated once beforehand for each. One that the job never gets to keeps
/// waiting.
std::vector<Fault> timed_faults(const Scenario& scenario, sim::Fidelity fidelity);

}  // namespace faultline
