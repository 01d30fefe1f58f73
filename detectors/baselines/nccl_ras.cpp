#include "faultline/detectors/baselines/periodic_detector.hpp"

namespace faultline {
namespace {

/// NCCL's RAS lists processes that no longer answer, and each communicator's launch counts. It leaves the reading
/// to a person; this one takes the ranks that are behind somewhere and are not themselves waiting for others.
class NcclRas final : public PeriodicDetector {
 public:
  using PeriodicDetector::PeriodicDetector;

 private:
  std::vector<Diagnosis> beliefs(Duration now) override {
    if (Ranks dead = silent_for(settings().hang_after, now); !dead.empty())
      return {{FaultClass::kH3, std::move(dead), Component::kHost, Action::kDrain,
               "These processes no longer answer."}};
    // A process that is about to be declared dead explains the counts.
    if (!hung_communicator() || !silent_for(settings().hang_after / 2, now).empty()) return {};

    std::vector<Rank> behind;
    std::vector<bool> is_ahead(view().ranks());
    for (int id = 0; id < std::ssize(manifest().communicators); ++id) {
      const Ranks late = behind_in(id);
      if (late.empty()) continue;
      behind.insert(behind.end(), late.begin(), late.end());
      for (const Rank rank : manifest().communicators[id].ranks)
        is_ahead[rank] = is_ahead[rank] || !contains(late, rank);
    }
    Ranks culprits = those_of(sorted_set(std::move(behind)), [&](Rank rank) { return !is_ahead[rank]; });
    if (culprits.empty()) return {};
    return {{.fault_class = FaultClass::kH1,
             .ranks = std::move(culprits),
             .evidence = "These have launched fewer collectives than their peers."}};
  }
};

}  // namespace

DetectorKind nccl_ras_detector() {
  return {.name = "nccl-ras",
          .defaults = {.hang_after = 60s},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<NcclRas>(manifest, settings);
          },
          .meaning = "NCCL RAS: ranks that are dead, or behind in their count of ops"};
}

}  // namespace faultline
