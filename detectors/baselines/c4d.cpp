#include "faultline/detectors/baselines/periodic_detector.hpp"
#include "faultline/detectors/baselines/window_totals.hpp"

namespace faultline {
namespace {

/// C4D fills a sender by receiver matrix with message delays, and reads its rows and columns. It tells a hang in
/// communication from one outside it by whether all members have started the op.
class C4d final : public PeriodicDetector {
 public:
  using PeriodicDetector::PeriodicDetector;

 private:
  std::vector<Diagnosis> beliefs(Duration now) override {
    if (const std::optional<int> hung = hung_communicator()) {
      if (hang_.empty()) hang_ = {read_hang(*hung, now)};
      return hang_;
    }
    hang_.clear();
    if (now - window_start_ < settings().window) return lasting_;
    window_start_ = now;
    WindowTotals totals(view());
    std::vector<Diagnosis> seen =
        read_delay_matrix(totals.delays_since(totals_, manifest()), settings().slow_ratio);
    if (Ranks slow = totals.slow_computers_since(totals_, view(), settings().slow_ratio); !slow.empty())
      seen.push_back({.fault_class = FaultClass::kS1,
                      .ranks = std::move(slow),
                      .evidence = "The others wait for these between ops."});
    totals_ = std::move(totals);

    // Said only when two windows in a row agree.
    lasting_ = seen;
    std::erase_if(lasting_, [&](const Diagnosis& diagnosis) {
      return std::ranges::find(last_seen_, diagnosis) == last_seen_.end();
    });
    last_seen_ = std::move(seen);
    return lasting_;
  }

  Diagnosis read_hang(int communicator, Duration now) const {
    if (Ranks dead = silent_for(settings().hang_after / 2, now); !dead.empty())
      return {FaultClass::kH3, std::move(dead), Component::kHost, Action::kDrain, "Their agents are silent."};
    if (Ranks behind = behind_in(communicator); !behind.empty())
      return {.fault_class = FaultClass::kH1,
              .ranks = std::move(behind),
              .evidence = "They have not started the oldest open op."};
    std::vector<WindowTotals::Cell> endless;
    for (Rank rank = 0; rank < view().ranks(); ++rank) {
      for (const CommunicatorReport& op : view().report(rank).communicators) {
        for (const Lane& lane : op.lanes) {
          if (lane.peer != kNoRank && lane.counters.sends_started > lane.counters.sends_done)
            endless.push_back({rank, lane.peer, HUGE_VAL});
        }
      }
    }
    if (endless.empty())
      return {.evidence = "All have started the oldest open op, and no message is on the wire."};
    Diagnosis diagnosis = read_delay_matrix(endless, 1).front();
    diagnosis.fault_class = FaultClass::kH3;
    return diagnosis;
  }

  Duration window_start_{};
  WindowTotals totals_;
  std::vector<Diagnosis> last_seen_;
  std::vector<Diagnosis> lasting_;
  std::vector<Diagnosis> hang_;
};

}  // namespace

DetectorKind c4d_detector() {
  return {.name = "c4d",
          .defaults = {.hang_after = 30s, .window = 10s, .slow_ratio = 1.5},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<C4d>(manifest, settings);
          },
          .meaning = "C4D: delays compared between pairs of ranks"};
}

}  // namespace faultline
