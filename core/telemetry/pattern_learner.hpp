#pragma once

#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// Learns which call may follow which. A real job's steps differ (start-up, logging, evaluation), so no single
/// step can serve as its routine. Instead this keeps the set of transitions that it has seen: a run of equal
/// calls, and the next call. One that is not in the set is new, and so is the call that makes a run longer than
/// any like it.
///
/// Where all calls are equal, a skipped one shows only in a step with fewer calls than any before, so that is new
/// too. A longer step is not: one rank may leave out its optimizer's step and still make every call.
class PatternLearner {
 public:
  explicit PatternLearner(int communicator) : pattern_{communicator} {}

  /// `kind` is what makes two calls equal. True if the call is a departure, which an excused one never is.
  bool note_call(std::uint64_t kind, const Signature& signature, bool is_excused);
  void note_step_end();

  const CallPattern& pattern() const { return pattern_; }

 private:
  bool learn(std::uint64_t transition);

  CallPattern pattern_;
  std::unordered_set<std::uint64_t> transitions_;
  std::unordered_map<std::uint64_t, std::uint64_t> longest_runs_;  ///< by kind
  std::uint64_t longest_run_ = 0;                                  ///< of the current kind; 0 if this is its first
  std::uint64_t kind_ = 0;
  std::uint64_t run_length_ = 0;
  std::uint64_t calls_in_step_ = 0;
  std::uint64_t fewest_in_step_ = std::numeric_limits<std::uint64_t>::max();
  bool was_step_short_ = false;
  std::uint64_t last_new_at_ = 0;
};

}  // namespace faultline
