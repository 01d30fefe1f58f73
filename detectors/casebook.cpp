#include "faultline/detectors/casebook.hpp"

#include <algorithm>

namespace faultline {
namespace {

bool says_the_same(const Diagnosis& a, const Diagnosis& b) {
  return a.fault_class == b.fault_class && a.ranks == b.ranks;
}

/// From undetermined to anything, from S1 or S2 to S3, or by adding ranks.
bool refines(const Diagnosis& later, const Diagnosis& earlier) {
  if (earlier.fault_class == FaultClass::kUndetermined)
    return earlier.ranks.empty() || overlap(earlier.ranks, later.ranks);
  const bool adds_slowness = later.fault_class == FaultClass::kS3 &&
                             (earlier.fault_class == FaultClass::kS1 || earlier.fault_class == FaultClass::kS2);
  return (later.fault_class == earlier.fault_class || adds_slowness) &&
         std::ranges::includes(later.ranks, earlier.ranks);
}

}  // namespace

void Casebook::update(const std::vector<Diagnosis>& beliefs, Duration now) {
  for (Diagnosis& known : diagnoses_) {
    const auto holds = [&](const Diagnosis& belief) { return says_the_same(belief, known); };
    if (!known.cleared_at && std::ranges::none_of(beliefs, holds)) known.cleared_at = now;
  }
  for (const Diagnosis& belief : beliefs) {
    const auto open = std::ranges::find_if(
        diagnoses_, [&](const Diagnosis& known) { return !known.cleared_at && says_the_same(belief, known); });
    if (open != diagnoses_.end()) {
      if (open->component == Component::kUnknown) open->component = belief.component;
      continue;
    }
    const auto earlier = std::ranges::find_if(
        diagnoses_, [&](const Diagnosis& known) { return known.cleared_at == now && refines(belief, known); });
    if (earlier == diagnoses_.end()) {
      raise(belief, now);
    } else {
      refine(earlier - diagnoses_.begin(), belief, now);
    }
  }
}

std::size_t Casebook::raise(const Diagnosis& belief, Duration now) {
  diagnoses_.push_back({.first_at = now});
  refine(diagnoses_.size() - 1, belief, now);
  return diagnoses_.size() - 1;
}

void Casebook::refine(std::size_t number, const Diagnosis& belief, Duration now) {
  Diagnosis& known = diagnoses_[number];
  const Duration first_at = known.first_at;
  known = belief;
  known.first_at = first_at;
  known.at = now;
}

}  // namespace faultline
