#pragma once

#include <memory>
#include <span>

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// Sees a job's manifest and its telemetry, and nothing else.
class Detector : public TelemetrySink {
 public:
  /// Every diagnosis that it has ever raised, in that order.
  virtual const std::vector<Diagnosis>& diagnoses() const = 0;
};

struct DetectorSettings {
  Duration hang_after{};  ///< the wait before a hang is called
};

struct DetectorKind {
  std::string_view name;
  DetectorSettings defaults;
  /// The manifest must outlive the detector.
  std::unique_ptr<Detector> (*make)(const Manifest& manifest, const DetectorSettings& settings);
};

/// The first is the default.
std::span<const DetectorKind> detector_kinds();

}  // namespace faultline
