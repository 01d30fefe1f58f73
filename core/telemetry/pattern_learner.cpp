#include "faultline/core/telemetry/pattern_learner.hpp"

#include <algorithm>

namespace faultline {
namespace {

// A job with more than this is too irregular to have a pattern, and nothing is new from then on.
constexpr std::size_t kMostTransitions = 16 << 10;

constexpr std::uint64_t kShortestSettledStretch = 4;

}  // namespace

bool PatternLearner::note_call(std::uint64_t kind, const Signature& signature, bool is_excused) {
  const CallPattern before = pattern_;
  ++pattern_.calls;
  bool is_new = false;
  if (kind != kind_ || steps_since_call_ > 0) {
    is_new = learn(hash_of(kind_, run_length_, std::min<std::uint64_t>(steps_since_call_, 2), kind));
    kind_ = kind;
    run_length_ = steps_since_call_ = 0;
  }
  ++run_length_;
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

bool PatternLearner::learn(std::uint64_t transition) {
  if (transitions_.size() == kMostTransitions || !transitions_.insert(transition).second) return false;
  pattern_.known += transition;
  return true;
}

}  // namespace faultline
