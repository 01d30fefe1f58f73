#pragma once

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/telemetry/manifest.hpp"

namespace faultline {

/// A change in what the first detector says of a live job.
struct DiagnosisEvent {
  enum class Kind { kRaised, kRefined, kCleared };

  Kind kind;
  std::size_t id;  ///< the same for all events of one diagnosis
  const Diagnosis& diagnosis;
  const Manifest& manifest;
};
constexpr auto names_of(DiagnosisEvent::Kind) { return name_list("raised", "refined", "cleared"); }

}  // namespace faultline
