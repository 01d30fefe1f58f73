#pragma once

#include <functional>
#include <utility>

#include "faultline/faults/truth.hpp"

namespace faultline {

/// Hands out each rank that a diagnosis names once, earliest diagnosis first. A diagnosis with ranks left over has
/// said something that nobody asked for.
class Claims {
 public:
  struct Match {
    std::vector<std::size_t> diagnoses;
    Ranks missing;
  };

  explicit Claims(const std::vector<Diagnosis>& diagnoses);

  /// From the diagnoses that `fit`. No ranks count as one rank that is nobody.
  Match take(const Ranks& ranks, const std::function<bool(std::size_t diagnosis)>& fits);

  /// Takes all that is left of one.
  Ranks take_rest(std::size_t diagnosis) { return std::exchange(left_[diagnosis], {}); }

  const Ranks& left(std::size_t diagnosis) const { return left_[diagnosis]; }

 private:
  std::vector<Ranks> left_;
};

/// From the latest first effect before the diagnosis, among the faults that it fits best. It is 0 for a fault that
/// was seen before the job met it, and absent if none had begun.
std::optional<Duration> latency_of(const Diagnosis& diagnosis, const std::vector<Injected>& injected);

}  // namespace faultline
