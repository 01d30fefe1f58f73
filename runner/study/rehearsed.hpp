#pragma once

#include "faultline/faults/fault.hpp"
#include "faultline/recovery/suspicion.hpp"

namespace faultline {

/// What the detector made of one fault.
struct Detection {
  bool has_effect = true;
  std::optional<Duration> latency;  ///< absent if it said nothing
  Blame blame = Blame::kNobody;
  bool says_slow = false;
  bool names_culprit = false;
  int other_nodes = 0;  ///< that it blames besides
};

inline Detection right_detection(const FaultKind& kind, Duration latency) {
  const Suspicion suspicion = suspicion_of(kind.fault_class, kind.component, {0});
  return {true, latency, suspicion.blame, suspicion.is_slow, true};
}

inline bool is_slow(const FaultKind& kind) { return right_detection(kind, {}).says_slow; }

/// What short simulated runs have shown of a job.
struct Rehearsed {
  struct OfKind {
    const FaultKind* kind = nullptr;
    std::vector<double> slowdowns{1};  ///< by equal parts of the ranks, as stages have more or less slack
    std::vector<Detection> detections;
  };

  /// What the detector said of a job without faults.
  struct Health {
    Duration length{};
    int alarms = 0;
    int drains = 0;
  };

  int ranks = 0;  ///< that the steps were timed on
  Duration step{};
  std::optional<Duration> resharding_step;  ///< beside a tensor-parallel group that has lost a GPU
  std::vector<OfKind> kinds;
  double step_error = 0;         ///< standard, as a share of it
  double step_margin = 1;        ///< the factor within which four real steps of five lie
  double false_alarms = 0;       ///< that drain a node, in 1,000 node-days
  std::optional<Health> health;  ///< absent if the scenario gives that rate, or has no detector
};

}  // namespace faultline
