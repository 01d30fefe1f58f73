#pragma once

#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/real/training/windows.hpp"
#include "faultline/real/worker/engine.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline::real {

struct WorkerSettings {
  const DescribedJob& job;
  const Timeline& timeline;
  LinkReservations& reservations;
  StateWindows& windows;
  TelemetrySettings telemetry;
  std::uint64_t seed = 0;
  Address coordinator;
  std::string token;
  std::string flight_folder;
  EngineFactory make_engine;
};

/// Is one rank of the job until the coordinator hangs up. False if it broke, of which the coordinator is told.
bool run_worker(const WorkerSettings& settings, Rank rank);

}  // namespace faultline::real
