#include <bit>

#include <fmt/core.h>

#include "faultline/detectors/casebook.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline {
namespace {

/// Stops the job, stress-tests half of the suspects, and goes on with the half that fails. Telemetry cannot run a
/// test, so a half is taken to fail if the analyzer finds broken hardware in it. That flatters bisection: what it
/// shows is the time that the rounds take, and that faults of software or of the host's input pass every test.
class Bisection final : public Detector {
 public:
  Bisection(const Manifest& manifest, const DetectorSettings& settings)
      : settings_(settings),
        rounds_(static_cast<int>(std::bit_width(static_cast<unsigned>(manifest.rank_count() - 1)))),
        stress_test_(detector_kinds().front().make(manifest, analyzer_settings(settings))) {}

  void receive(const Report& report, Duration now) override { stress_test_->receive(report, now); }

  void tick(Duration now) override {
    stress_test_->tick(now);
    std::vector<Diagnosis> beliefs;
    for (const Diagnosis& symptom : stress_test_->diagnoses()) {
      // The analyzer sees a mismatch at once, but a person sees only the hang.
      const Duration noticed =
          symptom.first_at + (symptom.fault_class == FaultClass::kH2 ? settings_.hang_after : 0s);
      if (symptom.cleared_at || now < noticed + rounds_ * settings_.round_time) continue;
      const bool is_hardware = symptom.fault_class != FaultClass::kUndetermined &&
                               symptom.component != Component::kSoftware &&
                               (symptom.component != Component::kHost || symptom.fault_class == FaultClass::kH3);
      const std::string tests = fmt::format("{} rounds of stress tests", rounds_);
      beliefs.push_back(is_hardware ? Diagnosis{symptom.fault_class, symptom.ranks, symptom.component,
                                                Action::kDrain, tests + " end here."}
                                    : Diagnosis{.evidence = tests + " found nothing."});
    }
    casebook_.update(beliefs, now);
  }

  const std::vector<Diagnosis>& diagnoses() const override { return casebook_.diagnoses(); }

 private:
  static DetectorSettings analyzer_settings(const DetectorSettings& own) {
    DetectorSettings settings = detector_kinds().front().defaults;
    settings.hang_after = own.hang_after;
    return settings;
  }

  DetectorSettings settings_;
  int rounds_;
  std::unique_ptr<Detector> stress_test_;
  Casebook casebook_;
};

}  // namespace

DetectorKind bisection_detector() {
  return {.name = "bisection",
          .defaults = {.hang_after = 60s, .round_time = 30s},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<Bisection>(manifest, settings);
          },
          .meaning = "halves a hung job until the fault is isolated"};
}

}  // namespace faultline
