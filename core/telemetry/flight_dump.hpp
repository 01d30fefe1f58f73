#pragma once

#include <memory>
#include <string>

#include "faultline/core/telemetry/flight_recorder.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// A dump's file name is this and the rank.
constexpr std::string_view kFlightDumpPrefix = "faultline_trace_rank_";

/// Writes a probe's flight recorder as PyTorch would, in its format 2.10. The folder is made if need be.
/// Throws InputError.
void write_flight_dump(const std::string& folder, const Manifest& manifest, const Report& state,
                       const FlightRecorder& recorder);

/// The flight recorders of a hung job, kept until its result is safely stored.
struct FlightDumps {
  using OfRanks = std::vector<std::pair<Report, std::shared_ptr<const FlightRecorder>>>;

  Manifest manifest;
  OfRanks ranks;

  void write(const std::string& folder) const {
    for (const auto& [state, recorder] : ranks) write_flight_dump(folder, manifest, state, *recorder);
  }
};

}  // namespace faultline
