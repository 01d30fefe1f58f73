#pragma once

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/real/wire/probe_frames.hpp"

namespace faultline {

using WallTime = std::chrono::system_clock::time_point;

/// A change in what the first detector says of a live job.
struct DiagnosisEvent {
  enum class Kind { kRaised, kRefined, kCleared };

  Kind kind;
  std::size_t id;  ///< the same for all events of one diagnosis
  const Diagnosis& diagnosis;
  const Manifest& manifest;
  const real::JobName& job;
  WallTime time = std::chrono::system_clock::now();
};
constexpr auto names_of(DiagnosisEvent::Kind) { return name_list("raised", "refined", "cleared"); }

}  // namespace faultline
