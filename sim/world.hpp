#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/sim/fidelity.hpp"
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
        traffic(network, flows, timers),
        probes(std::move(rank_probes)) {}

  Duration now() const { return timers.now(); }

  const Job& job;
  Fidelity fidelity;
  TimerQueue timers;
  Network network;
  NetworkNoise noise;
  Flows flows;
  Traffic traffic;
  std::vector<Probe> probes;
  OperationStore operations;
};

}  // namespace faultline::sim
