#include "faultline/experiment/score.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace faultline {
namespace {

/// Hands out each (class, rank) pair of the diagnoses once, earliest diagnosis first.
class Claims {
 public:
  struct Match {
    std::vector<const Diagnosis*> diagnoses;
    Ranks missing;
  };

  explicit Claims(const std::vector<Diagnosis>& diagnoses) : diagnoses_(diagnoses) {
    for (const Diagnosis& diagnosis : diagnoses) left_.push_back(or_nobody(diagnosis.ranks));
  }

  Match take(FaultClass fault_class, const Ranks& ranks) {
    Match match{.missing = or_nobody(ranks)};
    for (std::size_t i = 0; i < diagnoses_.size(); ++i) {
      if (diagnoses_[i].fault_class != fault_class || !overlap(left_[i], match.missing)) continue;
      const Ranks offered = left_[i];
      std::erase_if(left_[i], [&](Rank rank) { return contains(match.missing, rank); });
      std::erase_if(match.missing, [&](Rank rank) { return contains(offered, rank); });
      match.diagnoses.push_back(&diagnoses_[i]);
    }
    return match;
  }

  /// Where the evidence fits both ends of a link, naming both is right: the far end is then no extra claim.
  void allow_far_end(const Match& match, const Ranks& near_end) {
    for (const Diagnosis* diagnosis : match.diagnoses) {
      Ranks& left = left_[diagnosis - diagnoses_.data()];
      if (diagnosis->is_ambiguous && left.size() <= near_end.size()) left.clear();
    }
  }

  bool is_used_up(std::size_t diagnosis) const { return left_[diagnosis].empty(); }

 private:
  static Ranks or_nobody(const Ranks& ranks) { return ranks.empty() ? Ranks{kNoRank} : ranks; }

  const std::vector<Diagnosis>& diagnoses_;
  std::vector<Ranks> left_;
};

bool explains(FaultClass diagnosed, FaultClass injected) {
  return diagnosed == injected ||
         (diagnosed == FaultClass::kS3 && (injected == FaultClass::kS1 || injected == FaultClass::kS2));
}

/// From the latest first effect before the diagnosis, among the faults that it fits best.
std::optional<Duration> latency_of(const Diagnosis& diagnosis, const std::vector<Injected>& injected) {
  std::optional<std::pair<int, Duration>> best;
  for (const Injected& fault : injected) {
    if (fault.at > diagnosis.at) continue;
    const int fit = (overlap(fault.ranks, diagnosis.ranks) ? 2 : 0) +
                    (explains(diagnosis.fault_class, fault.fault_class) ? 1 : 0);
    best = std::max(best, std::optional(std::pair(fit, fault.first_effect.value_or(fault.at))));
  }
  return best ? std::optional(diagnosis.at - best->second) : std::nullopt;
}

std::string describe(FaultClass fault_class, const Ranks& ranks) {
  return fmt::format("{} on {}", name_of(fault_class), describe_ranks(ranks));
}

}  // namespace

Score score(const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected) {
  Score score;
  Claims claims(diagnoses);
  for (const RightAnswer& answer : right_answers(injected)) {
    const Claims::Match match = claims.take(answer.fault_class, answer.ranks);
    claims.allow_far_end(match, answer.ranks);
    if (!match.missing.empty()) score.missed.push_back({answer.fault_class, match.missing});
  }
  // A port can show a fault that the job never met. Naming it is right, though not required.
  for (const Injected& fault : injected) {
    if (!fault.first_effect) claims.take(fault.fault_class, fault.ranks);
  }
  for (std::size_t i = 0; i < diagnoses.size(); ++i) {
    Verdict verdict{.latency = latency_of(diagnoses[i], injected)};
    if (verdict.latency && claims.is_used_up(i)) verdict.kind = Verdict::Kind::kRight;
    if (verdict.latency && diagnoses[i].fault_class == FaultClass::kUndetermined)
      verdict.kind = Verdict::Kind::kVague;
    score.verdicts.push_back(verdict);
  }
  return score;
}

std::vector<std::string> unmet(const std::vector<Expectation>& expectations,
                               const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected) {
  std::vector<std::string> failures;
  Claims claims(diagnoses);
  for (const Expectation& expectation : expectations) {
    const std::string expected = "expected " + describe(expectation.fault_class, expectation.ranks);
    const Claims::Match match = claims.take(expectation.fault_class, expectation.ranks);
    if (match.diagnoses.empty()) {
      failures.push_back(expected + ", which was not diagnosed");
    } else if (!match.missing.empty()) {
      failures.push_back(
          fmt::format("{}, but the diagnosis leaves out {}", expected, describe_ranks(match.missing)));
    }
    for (const Diagnosis* diagnosis : match.diagnoses) {
      if (expectation.component && diagnosis->component != *expectation.component) {
        failures.push_back(fmt::format("{} in the {}, but the diagnosis says {}", expected,
                                       name_of(*expectation.component), name_of(diagnosis->component)));
      }
      const std::optional<Duration> latency = latency_of(*diagnosis, injected);
      if (expectation.within && (!latency || *latency > *expectation.within)) {
        failures.push_back(
            fmt::format("{} within {}, but {}", expected, approximately(*expectation.within),
                        latency ? "it took " + approximately(*latency) : "no fault had begun by then"));
      }
    }
  }
  for (std::size_t i = 0; i < diagnoses.size(); ++i) {
    if (!claims.is_used_up(i))
      failures.push_back("did not expect " + describe(diagnoses[i].fault_class, diagnoses[i].ranks));
  }
  return failures;
}

}  // namespace faultline
