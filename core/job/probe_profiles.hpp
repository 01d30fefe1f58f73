#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/probe.hpp"

namespace faultline {

// What a job that we describe looks like under each `telemetry.profile`. For all but `full`, its events become
// NCCL's, and go through the code of the real plugin and of `watch`.

/// The job must outlive it.
Probe make_probe(const Job& job, Rank rank, const TelemetrySettings& telemetry, std::uint64_t seed);

Manifest manifest_for_detectors(const Job& job, const TelemetrySettings& telemetry);

}  // namespace faultline
