#include <fmt/core.h>

#include "faultline/detectors/baselines/periodic_detector.hpp"

namespace faultline {
namespace {

constexpr std::array kHeartbeatSettings{Setting{.name = "missed_reports",
                                                .help = "Of heartbeat: how many in a row mean that a rank is dead",
                                                .fallback = 30,
                                                .least = 2,
                                                .most = 1e6}};

/// What a scheduler knows by itself: which processes have stopped answering.
class Heartbeat final : public PeriodicDetector {
 public:
  using PeriodicDetector::PeriodicDetector;

 private:
  std::vector<Diagnosis> beliefs(Duration now) override {
    const Duration patience = scaled(manifest().period, settings().own.number(kHeartbeatSettings[0]));
    const Ranks dead =
        those_of(silent_for(patience, now), [&](Rank rank) { return !has_ended(view().report(rank).phase); });
    if (dead.empty()) return {};
    return {{FaultClass::kH3, dead, Component::kHost, Action::kDrain,
             fmt::format("No heartbeat for {}.", approximately(patience))}};
  }
};

}  // namespace

DetectorKind heartbeat_detector() {
  return {.name = "heartbeat",
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<Heartbeat>(manifest, settings);
          },
          .meaning = "names ranks whose reports have stopped, and sees nothing else",
          .own_settings = kHeartbeatSettings};
}

}  // namespace faultline
