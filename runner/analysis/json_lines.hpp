#pragma once

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

// What a user's detector reads and writes. docs/own-detectors.md describes it.

std::string manifest_line(const Manifest& manifest);
std::string report_line(const Report& report, Duration now);
std::string tick_line(Duration now);

/// Throws InputError.
std::vector<Diagnosis> read_beliefs(const std::string& line, int ranks);

}  // namespace faultline
