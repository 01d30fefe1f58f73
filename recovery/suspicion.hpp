#pragma once

#include "faultline/core/diagnosis.hpp"

namespace faultline {

enum class Blame { kNobody, kProcess, kGpu, kNode };

/// What a policy takes from a diagnosis.
struct Suspicion {
  Blame blame = Blame::kNobody;
  bool is_slow = false;
  Ranks ranks;
  bool needs_checkpoint = false;  ///< as the running job's state is spoiled
};

inline bool calls_for_action(const Diagnosis& diagnosis) {
  return !diagnosis.cleared_at && diagnosis.action != Action::kWait;
}

inline Suspicion suspicion_of(FaultClass fault_class, Component component, Ranks ranks) {
  const bool is_slow = is_slowness(fault_class);
  if (ranks.empty()) return {Blame::kNobody, is_slow};
  if (fault_class == FaultClass::kH1 || fault_class == FaultClass::kH2)
    return {Blame::kProcess, false, std::move(ranks)};
  return {component == Component::kGpu ? Blame::kGpu : Blame::kNode, is_slow, std::move(ranks),
          fault_class == FaultClass::kC1};
}

}  // namespace faultline
