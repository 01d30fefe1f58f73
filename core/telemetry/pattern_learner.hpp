#pragma once

#include <unordered_set>

#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// Learns which call may follow which. A real job's steps differ (start-up, logging, evaluation), so no single
/// step can serve as its routine. Instead this keeps the set of transitions that it has seen: a run of equal
/// calls, whether a step ended after it, and the next call. One that is not in the set is new.
class PatternLearner {
 public:
  explicit PatternLearner(int communicator) : pattern_{communicator} {}

  /// `kind` is what makes two calls equal. True if the call is a departure, which an excused one never is.
  bool note_call(std::uint64_t kind, const Signature& signature, bool is_excused);
  void note_step_end() { ++steps_since_call_; }

  const CallPattern& pattern() const { return pattern_; }

 private:
  bool learn(std::uint64_t transition);

  CallPattern pattern_;
  std::unordered_set<std::uint64_t> transitions_;
  std::uint64_t kind_ = 0;
  std::uint64_t run_length_ = 0;
  std::uint64_t steps_since_call_ = 0;
  std::uint64_t last_new_at_ = 0;
};

}  // namespace faultline
