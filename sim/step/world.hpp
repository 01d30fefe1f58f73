#pragma once

#include "faultline/core/telemetry/probe.hpp"
#include "faultline/engine/network_noise.hpp"
#include "faultline/sim/step/flows.hpp"

namespace faultline::sim {

/// The clock, the hardware and the probes of one simulation in the step fidelity.
struct World {
  World(const Job& simulated_job, std::vector<Probe> rank_probes)
      : job(simulated_job),
        network(job.cluster),
        noise(job),
        flows(network, timers),
        probes(std::move(rank_probes)) {}

  Duration now() const { return timers.now(); }

  const Job& job;
  TimerQueue timers;
  Network network;
  engine::NetworkNoise noise;
  Flows flows;
  std::vector<Probe> probes;
};

}  // namespace faultline::sim
