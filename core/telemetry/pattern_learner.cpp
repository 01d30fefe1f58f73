#include "faultline/core/telemetry/pattern_learner.hpp"

#include <algorithm>
#include <utility>

namespace faultline {
namespace {

// A job with more than this is too irregular to have a pattern, and nothing is new from then on.
constexpr std::size_t kMostTransitions = 16 << 10;

constexpr std::uint64_t kShortestSettledStretch = 4;

}  // namespace

Novelty PatternLearner::note_calls(std::uint64_t kind, const Signature& signature, bool is_excused) {
  const Novelty novelty = note_call(kind, signature, is_excused);
  settle();
  return novelty;
}

Novelty PatternLearner::note_call(std::uint64_t kind, const Signature& signature, bool is_excused) {
  const std::uint64_t known = pattern_.known;
  ++pattern_.calls;
  ++calls_in_step_;
  bool is_new = std::exchange(was_step_short_, false) && learn(hash_of(fewest_in_step_.value()));
  if (kind != run_.kind) is_new = begin_run(kind) || is_new;
  if (run_.length++ == longest_run_ && longest_run_ > 0) is_new = learn(hash_of(kind, run_.length)) || is_new;
  if (!is_new) return Novelty::kUsual;
  last_new_at_ = pattern_.calls;
  if (!std::exchange(pattern_.is_settled, false) || is_excused) return Novelty::kNew;
  pattern_.known_before = known;
  pattern_.departed_at = pattern_.calls;
  pattern_.signature = signature;
  return Novelty::kDeparture;
}

bool PatternLearner::begin_run(std::uint64_t kind) {
  const Run ended = std::exchange(run_, {kind, 0});
  if (first_runs_.empty() && ended.length > 0) first_runs_ = {ended, run_};
  if (ended.length > longest_run_ && transitions_.size() < kMostTransitions) {
    const auto place = std::ranges::lower_bound(longest_runs_, ended.kind, {}, &Run::kind);
    *(longest_run_ > 0 ? place : longest_runs_.emplace(place)) = ended;
  }
  const auto longest = std::ranges::lower_bound(longest_runs_, kind, {}, &Run::kind);
  longest_run_ = longest != longest_runs_.end() && longest->kind == kind ? longest->length : 0;
  return learn(hash_of(ended.kind, ended.length, kind));
}

void PatternLearner::settle() {
  pattern_.is_settled = calls_since_new() >= std::max(kShortestSettledStretch, transitions_.size());
}

void PatternLearner::note_step_end() {
  const std::uint64_t calls = std::exchange(calls_in_step_, 0);
  if (!fewest_in_step_ && !first_runs_.empty() && transitions_.size() < kMostTransitions) learn_wrap();
  was_step_short_ = was_step_short_ || calls < fewest_in_step_.value_or(0);
  fewest_in_step_ = std::min(calls, fewest_in_step_.value_or(calls));
}

/// Learns ahead how the first step's end leads to its start, so that nothing in a second like it is new.
void PatternLearner::learn_wrap() {
  const Run last = run_;
  const bool is_one_run = last.kind == first_runs_[0].kind;
  if (is_one_run) run_.length += first_runs_[0].length;
  begin_run(first_runs_[is_one_run ? 1 : 0].kind);
  run_ = last;
  longest_run_ = std::ranges::lower_bound(longest_runs_, last.kind, {}, &Run::kind)->length;
  settle();
}

bool PatternLearner::has_seen(std::uint64_t kind) const {
  return kind == run_.kind || std::ranges::binary_search(longest_runs_, kind, {}, &Run::kind);
}

bool PatternLearner::learn(std::uint64_t transition) {
  const auto place = std::ranges::lower_bound(transitions_, transition);
  if ((place != transitions_.end() && *place == transition) || transitions_.size() == kMostTransitions)
    return false;
  transitions_.insert(place, transition);
  pattern_.known += transition;
  return true;
}

Novelty CallOrder::note_calls(int group, const Call& call, bool is_excused) {
  const Signature& signature = call.signature;
  // A collective's size may follow a rank's data, so it counts only within its group, whose members must agree.
  if (signature.op == Op::kSendRecv) {
    return all_calls_.note_calls(hash_of(group, signature.hash(), call.send_to, call.receive_from), signature,
                                 is_excused);
  }
  const Novelty in_order = all_calls_.note_calls(hash_of(group, signature.op), signature, is_excused);
  Group& own = find(group);
  return own.is_given_up ? in_order
                         : std::max(in_order, own.learner.note_calls(signature.hash(), signature, is_excused));
}

void CallOrder::note_step_end() {
  all_calls_.note_step_end();
  for (Group& group : groups_) group.learner.note_step_end();
}

void CallOrder::copy_to(std::vector<CallPattern>& patterns) const {
  patterns.assign(1, all_calls_.pattern());
  for (const Group& group : groups_) {
    if (!group.is_given_up) patterns.push_back(group.learner.pattern());
  }
}

CallOrder::Group& CallOrder::find(int group) {
  const auto known =
      std::ranges::find(groups_, group, [](const Group& each) { return each.learner.pattern().communicator; });
  return known != groups_.end() ? *known : groups_.emplace_back(Group{PatternLearner(group)});
}

}  // namespace faultline
