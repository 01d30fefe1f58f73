#include "faultline/runner/run/score/claims.hpp"

#include <algorithm>

namespace faultline {
namespace {

Ranks or_nobody(const Ranks& ranks) { return ranks.empty() ? Ranks{kNoRank} : ranks; }

bool explains(FaultClass diagnosed, FaultClass injected) {
  return diagnosed == injected ||
         (diagnosed == FaultClass::kS3 && (injected == FaultClass::kS1 || injected == FaultClass::kS2));
}

}  // namespace

Claims::Claims(const std::vector<Diagnosis>& diagnoses) {
  for (const Diagnosis& diagnosis : diagnoses) left_.push_back(or_nobody(diagnosis.ranks));
}

Claims::Match Claims::take(const Ranks& ranks, const std::function<bool(std::size_t)>& fits) {
  Match match{.missing = or_nobody(ranks)};
  for (std::size_t i = 0; i < left_.size(); ++i) {
    if (!overlap(left_[i], match.missing) || !fits(i)) continue;
    const Ranks offered = left_[i];
    std::erase_if(left_[i], [&](Rank rank) { return contains(match.missing, rank); });
    std::erase_if(match.missing, [&](Rank rank) { return contains(offered, rank); });
    match.diagnoses.push_back(i);
  }
  return match;
}

std::optional<Duration> latency_of(const Diagnosis& diagnosis, const std::vector<Injected>& injected) {
  std::optional<std::pair<int, Duration>> best;
  for (const Injected& fault : injected) {
    if (fault.at > diagnosis.at) continue;
    const int fit = (overlap(fault.ranks, diagnosis.ranks) ? 2 : 0) +
                    (explains(diagnosis.fault_class, fault.fault_class) ? 1 : 0);
    best = std::max(best, std::optional(std::pair(fit, fault.first_effect.value_or(fault.at))));
  }
  return best ? std::optional(std::max(diagnosis.at - best->second, Duration{})) : std::nullopt;
}

}  // namespace faultline
