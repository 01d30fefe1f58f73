#pragma once

#include <memory>
#include <span>

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/setting.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// Sees a job's manifest and its telemetry, and nothing else.
class Detector : public TelemetrySink {
 public:
  /// Every diagnosis that it has ever raised, in that order.
  virtual const std::vector<Diagnosis>& diagnoses() const = 0;

  /// A live job's manifest has gained communicators, or better labels and roles. A detector that returns false is
  /// replaced by a new one.
  virtual bool follow_manifest() { return false; }

  virtual Insights insights() const { return {}; }
};

/// Each kind of detector reads those that it has a default for. docs/detectors.md says what they mean to it.
struct DetectorSettings {
  Duration hang_after{};  ///< the wait before a hang is called
  Duration window{};
  Duration round_time{};
  double slow_ratio = 0;
  double slow_compute = 0;
  double slow_link = 0;
  double deviations = 0;
  SettingValues own;  ///< of its kind's `own_settings`
};

inline constexpr std::array kTimeSettings{std::pair("hang_after", &DetectorSettings::hang_after),
                                          std::pair("window", &DetectorSettings::window),
                                          std::pair("round_time", &DetectorSettings::round_time)};
inline constexpr std::array kNumberSettings{std::pair("slow_ratio", &DetectorSettings::slow_ratio),
                                            std::pair("slow_compute", &DetectorSettings::slow_compute),
                                            std::pair("slow_link", &DetectorSettings::slow_link),
                                            std::pair("deviations", &DetectorSettings::deviations)};

/// Each is one file, and one line in kinds.inc.
struct DetectorKind {
  std::string_view name;
  DetectorSettings defaults;
  /// The manifest must outlive the detector.
  std::unique_ptr<Detector> (*make)(const Manifest& manifest, const DetectorSettings& settings);
  std::string_view meaning;
  double least_number = 1;                ///< of its settings
  std::span<const Setting> own_settings;  ///< any that DetectorSettings has no field for
};

std::span<const DetectorKind> detector_kinds();

/// Those that run where a scenario names none.
inline std::span<const DetectorKind> default_detector_kinds() { return detector_kinds().first(3); }

}  // namespace faultline
