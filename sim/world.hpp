#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/sim/fidelity.hpp"
#include "faultline/sim/flows.hpp"
#include "faultline/sim/network_noise.hpp"
#include "faultline/sim/operation_store.hpp"
#include "faultline/sim/traffic.hpp"

namespace faultline::sim {

/// The clock, the hardware and the probes of one simulation.
struct World {
  World(const Job& simulated_job, Fidelity chosen_fidelity, std::vector<Probe> rank_probes)
      : job(simulated_job),
        fidelity(chosen_fidelity),
        network(job.cluster),
        noise(job),
        flows(network, timers),
        traffic(network, timers),
        probes(std::move(rank_probes)) {}

  Duration now() const { return timers.now(); }

  /// Up to here nothing from outside looks at a rank or changes it, so its own clock may run ahead of `now`.
  Duration horizon() const { return std::min(next_report, next_fault_change); }

  const Job& job;
  Fidelity fidelity;
  TimerQueue timers;
  Network network;
  NetworkNoise noise;
  Flows flows;
  Traffic traffic;
  std::vector<Probe> probes;
  OperationStore operations;
  Duration next_report{};  ///< stays 0 where ranks do not run ahead
  Duration next_fault_change{};
};

}  // namespace faultline::sim
