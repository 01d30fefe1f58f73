#include <fmt/core.h>

#include "faultline/detectors/casebook.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline {
namespace {

/// PyTorch's watchdog: an op that outlasts the timeout ends the job. Every waiting rank times out alike, so it
/// names nobody, and it speaks once.
class Watchdog final : public Detector {
 public:
  explicit Watchdog(Duration timeout) : timeout_(timeout) {}

  void receive(const Report& report, Duration now) override {
    if (!diagnoses().empty()) return;
    for (const CommunicatorReport& communicator : report.communicators) {
      if (!communicator.is_open() || report.clock - communicator.entered_at < timeout_) continue;
      casebook_.raise({.evidence = fmt::format("An op timed out after {}: {}.", approximately(timeout_),
                                               to_string(communicator.current.signature))},
                      now);
      return;
    }
  }

  void tick(Duration /*now*/) override {}
  const std::vector<Diagnosis>& diagnoses() const override { return casebook_.diagnoses(); }

 private:
  Duration timeout_;
  Casebook casebook_;
};

}  // namespace

DetectorKind watchdog_detector() {
  return {.name = "watchdog",
          .defaults = {.hang_after = 10min},
          .make = [](const Manifest& /*manifest*/, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<Watchdog>(settings.hang_after);
          },
          .meaning = "PyTorch's timeout, which names no rank"};
}

}  // namespace faultline
