#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/runner/diagnose/diagnose.hpp"
#include "faultline/runner/run/run.hpp"
#include "faultline/runner/suite/outcome.hpp"
#include "faultline/support/intervals.hpp"

namespace faultline {

// What the terminal and the pages both say.

std::string instant(Duration time);
std::string headline(const Diagnosis& diagnosis, bool has_times = true);
std::string headline(const Imbalance& imbalance);
std::string headline(const trace::Causes& found);
std::string headline(const trace::Cause& cause, const trace::Causes& found);
std::string summary_line(const RunResult& result);
std::string summary_line(const DiagnoseResult& result);
std::string steps_line(const RunResult& result);
// Each of these three is empty if there is nothing to say.
std::string losses_line(const RunResult& result);
std::string fate_line(const RunResult& result);
std::string describe(const FaultDamage& damage);
std::string describe(const Injected& fault);
std::string describe(const RankStack& stack);
std::string describe(const Recovery& recovery);

/// Of `expect` and `expect_job`: whether each is met, and that in words. One that is not comes last.
std::vector<std::pair<bool, std::string>> judgements_of(const RunResult& result);

/// "40 runs, simulated".
std::string summary_line(const std::vector<CaseOutcome>& outcomes);

/// "said S2 on rank 1, where S1 on rank 5 is right".
std::string describe_miss(const CaseOutcome& outcome, const DetectorOutcome& detector);

/// "97.9% (89.1 to 99.6)".
std::string share_with_interval(const Estimate& estimate);

/// One diagnosis, or several that say the same of different ranks at once.
struct Statement {
  std::string headline;
  std::string evidence;
  std::string judgement;
  Severity severity = Severity::kPlain;
  std::optional<Duration> latency;
  std::vector<RankStack> stacks;
};

std::vector<Statement> statements_of(const DetectorResult& detector);

}  // namespace faultline
