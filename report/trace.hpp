#pragma once

#include <filesystem>

#include "faultline/runner/run/run.hpp"

namespace faultline {

/// The run in Chrome's trace format, which Perfetto reads: the ranks of the timeline's close-up, around each
/// fault and diagnosis. The run must have kept its timeline, and recorded its telemetry to this folder.
std::string to_trace(const RunResult& result, const std::filesystem::path& telemetry);

}  // namespace faultline
