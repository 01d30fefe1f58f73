#include "faultline/core/telemetry/pattern_learner.hpp"

#include <algorithm>
#include <utility>

namespace faultline {
namespace {

// A job with more than this is too irregular to have a pattern, and nothing is new from then on.
constexpr std::size_t kMostTransitions = 16 << 10;

constexpr std::uint64_t kShortestSettledStretch = 4;

}  // namespace

bool PatternLearner::note_call(std::uint64_t kind, const Signature& signature, bool is_excused) {
  const CallPattern before = pattern_;
  ++pattern_.calls;
  ++calls_in_step_;
  bool is_new = std::exchange(was_step_short_, false) && learn(hash_of(fewest_in_step_));
  if (kind != kind_) {
    is_new = learn(hash_of(kind_, run_length_, kind)) || is_new;
    if (run_length_ > longest_run_ && longest_runs_.size() < kMostTransitions) longest_runs_[kind_] = run_length_;
    const auto longest = longest_runs_.find(kind);
    longest_run_ = longest != longest_runs_.end() ? longest->second : 0;
    kind_ = kind;
    run_length_ = 0;
  }
  if (run_length_++ == longest_run_ && longest_run_ > 0) is_new = learn(hash_of(kind, run_length_)) || is_new;
  if (is_new) last_new_at_ = pattern_.calls;
  pattern_.is_settled =
      !is_new && (before.is_settled ||
                  pattern_.calls - last_new_at_ >= std::max(kShortestSettledStretch, transitions_.size()));
  if (!is_new || !before.is_settled || is_excused) return false;
  pattern_.known_before = before.known;
  pattern_.departed_at = pattern_.calls;
  pattern_.signature = signature;
  return true;
}

void PatternLearner::note_step_end() {
  was_step_short_ = was_step_short_ || calls_in_step_ < fewest_in_step_;
  fewest_in_step_ = std::min(fewest_in_step_, std::exchange(calls_in_step_, 0));
}

bool PatternLearner::learn(std::uint64_t transition) {
  if (transitions_.size() == kMostTransitions || !transitions_.insert(transition).second) return false;
  pattern_.known += transition;
  return true;
}

}  // namespace faultline
