#pragma once

#include <optional>
#include <vector>

#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// A departure is a new call after a stretch in which none was.
enum class Novelty { kUsual, kNew, kDeparture };

/// Learns which call may follow which. A real job's steps differ (start-up, logging, evaluation), so no single
/// step can serve as the model. Instead this keeps the set of transitions that it has seen: a run of equal calls,
/// and the next call. One that is not in the set is new, and so is the call that makes a run longer than any like
/// it.
///
/// Where all calls are equal, a skipped one shows only in a step with fewer calls than any before, so that is new
/// too. A longer step is not: one rank may leave out its optimizer's step and still make every call.
class PatternLearner {
 public:
  explicit PatternLearner(int communicator) : pattern_{communicator} {}

  /// `kind` is what makes two calls equal. An excused call is never a departure.
  Novelty note_calls(std::uint64_t kind, const Signature& signature, bool is_excused);
  void note_step_end();

  const CallPattern& pattern() const { return pattern_; }
  std::uint64_t calls_since_new() const { return pattern_.calls - last_new_at_; }
  bool has_seen(std::uint64_t kind) const;

 private:
  struct Run {
    std::uint64_t kind = 0;
    std::uint64_t length = 0;
  };

  Novelty note_call(std::uint64_t kind, const Signature& signature, bool is_excused);
  bool begin_run(std::uint64_t kind);
  void settle();
  void learn_wrap();
  bool learn(std::uint64_t transition);

  CallPattern pattern_;
  std::vector<std::uint64_t> transitions_;  ///< sorted
  std::vector<Run> longest_runs_;           ///< sorted by kind
  Run run_;
  std::vector<Run> first_runs_;    ///< two, of which the second only tells its kind
  std::uint64_t longest_run_ = 0;  ///< of the current kind; 0 if this is its first
  std::uint64_t calls_in_step_ = 0;
  std::optional<std::uint64_t> fewest_in_step_;
  bool was_step_short_ = false;
  std::uint64_t last_new_at_ = 0;
};

/// The usual order of one rank's calls: a pattern of all of them, and one of each group's collectives. A simulated
/// rank, one on Gloo and one on NCCL all tell it of each call as their program makes it.
class CallOrder {
 public:
  Novelty note_calls(int group, const Call& call, bool is_excused);
  void note_step_end();

  /// Another thread has used the group, at times of its own, so its calls have no order.
  void give_up(int group) { find(group).is_given_up = true; }

  /// That of all calls comes first.
  void copy_to(std::vector<CallPattern>& patterns) const;

 private:
  struct Group {
    PatternLearner learner;
    bool is_given_up = false;
  };

  Group& find(int group);

  PatternLearner all_calls_{CallPattern::kAllCalls};
  std::vector<Group> groups_;
};

}  // namespace faultline
