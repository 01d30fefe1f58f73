#include "faultline/real/plugin/program_calls.hpp"

namespace faultline::plugin {

int ProgramCalls::add_group(real::Membership membership) {
  const int slot = probe_.add_communicator(static_cast<int>(probe_.state().communicators.size()));
  groups_.emplace(slot, Group{std::move(membership), PatternLearner(slot)});
  return slot;
}

bool ProgramCalls::issue(std::uint64_t number, int slot, const Call& call, bool is_in_background, Phase phase,
                         Duration now) {
  Group& group = groups_.at(slot);
  const Signature& signature = call.signature;
  probe_.issue(slot, signature, now);
  probe_.enter(slot, call, now);
  open_[number] = {slot, call, probe_.state().communicators[slot].collectives, now};
  if (signature.op == Op::kSendRecv || signature.op == Op::kAllToAll) group.membership.has_uneven_work = true;
  if (is_in_background) {
    group.learner.reset();
    return false;
  }
  // The program has caught the error of a wait that failed.
  awaited_.reset();
  const bool is_excused = phase != Phase::kTraining;
  // Sizes may follow a rank's data, so they count only within a group, whose members must agree on them.
  const bool leaves_order =
      all_calls_.note_call(hash_of(slot, signature.op, call.send_to, call.receive_from), signature, is_excused);
  const bool leaves_group = group.learner && signature.op != Op::kSendRecv &&
                            group.learner->note_call(signature.hash(), signature, is_excused);
  return leaves_order || leaves_group;
}

void ProgramCalls::complete(std::uint64_t number, Duration now) {
  if (const auto open = open_.extract(number)) {
    const auto& [slot, call, position, entered_at] = open.mapped();
    probe_.complete(slot, OpTiming{position, call.signature, entered_at, now});
  }
}

void ProgramCalls::begin_waiting(std::uint64_t number) {
  if (open_.empty()) return;
  const auto open = open_.find(number);
  awaited_ = open != open_.end() ? open->second : open_.rbegin()->second;
}

bool ProgramCalls::show_waiting(Duration now) {
  if (awaited_) probe_.begin_waiting(awaited_->slot, awaited_->call, now);
  return awaited_.has_value();
}

void ProgramCalls::note_step_end() {
  all_calls_.note_step_end();
  for (auto& [slot, group] : groups_) {
    if (group.learner) group.learner->note_step_end();
  }
}

void ProgramCalls::add_memberships(std::vector<real::Frame>& frames) const {
  for (const auto& [slot, group] : groups_) frames.push_back(group.membership.to_frame(slot));
}

std::vector<CallPattern> ProgramCalls::patterns() const {
  std::vector<CallPattern> patterns{all_calls_.pattern()};
  for (const auto& [slot, group] : groups_) {
    if (group.learner && group.learner->pattern().calls > 0) patterns.push_back(group.learner->pattern());
  }
  return patterns;
}

}  // namespace faultline::plugin
