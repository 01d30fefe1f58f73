#include "faultline/runner/run/score/expectations.hpp"

#include <fmt/core.h>

#include "faultline/runner/run/score/claims.hpp"

namespace faultline {
namespace {

std::string describe(FaultClass fault_class, const Ranks& ranks) {
  return fmt::format("{} on {}", name_of(fault_class), describe_ranks(ranks));
}

}  // namespace

std::vector<std::string> unmet(const std::vector<Expectation>& expectations,
                               const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected) {
  std::vector<std::string> failures;
  Claims claims(diagnoses);
  for (const Expectation& expectation : expectations) {
    const std::string expected = "expected " + describe(expectation.fault_class, expectation.ranks);
    const Claims::Match match = claims.take(
        expectation.ranks, [&](std::size_t i) { return diagnoses[i].fault_class == expectation.fault_class; });
    if (match.diagnoses.empty()) {
      failures.push_back(expected + ", which was not diagnosed");
    } else if (!match.missing.empty()) {
      failures.push_back(
          fmt::format("{}, but the diagnosis leaves out {}", expected, describe_ranks(match.missing)));
    }
    for (const std::size_t i : match.diagnoses) {
      const Diagnosis& diagnosis = diagnoses[i];
      if (expectation.component && diagnosis.component != *expectation.component) {
        failures.push_back(fmt::format("{} in the {}, but the diagnosis says {}", expected,
                                       name_of(*expectation.component), name_of(diagnosis.component)));
      }
      const std::optional<Duration> latency = latency_of(diagnosis, injected);
      if (expectation.within && (!latency || *latency > *expectation.within)) {
        failures.push_back(
            fmt::format("{} within {}, but {}", expected, approximately(*expectation.within),
                        latency ? "it took " + approximately(*latency) : "no fault had begun by then"));
      }
    }
  }
  for (std::size_t i = 0; i < diagnoses.size(); ++i) {
    if (!claims.left(i).empty())
      failures.push_back("did not expect " + describe(diagnoses[i].fault_class, diagnoses[i].ranks));
  }
  return failures;
}

}  // namespace faultline
