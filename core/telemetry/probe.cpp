#include "faultline/core/telemetry/probe.hpp"

#include <algorithm>
#include <utility>

namespace faultline {

Probe::Probe(Rank rank, Duration clock_offset, std::unique_ptr<ProbeView> view)
    : clock_offset_(clock_offset), view_(std::move(view)) {
  state_.rank = rank;
  state_.gpu_time = 0s;
}

int Probe::add_communicator(int id) {
  if (view_) view_->add_communicator(id);
  state_.communicators.push_back({.id = id});
  collectives_issued_.push_back(0);
  return static_cast<int>(state_.communicators.size()) - 1;
}

int Probe::lane_index(int slot, int channel, Rank peer, Transport transport) {
  std::vector<Lane>& lanes = state_.communicators[slot].lanes;
  const auto found = std::ranges::find_if(lanes, [&](const Lane& lane) {
    return lane.channel == channel && lane.peer == peer && lane.transport == transport;
  });
  const auto index = static_cast<int>(found - lanes.begin());
  if (found == lanes.end()) lanes.push_back({channel, peer, transport});
  return index;
}

void Probe::issue_early(int slot, const Call& call, Duration now) {
  issue(slot, call.signature, now);
  if (recorder_) recorder_->note_peers(call);
  has_issued_early_ = true;
}

void Probe::issue(int slot, const Signature& signature, Duration now) {
  if (std::exchange(has_issued_early_, false)) return;
  if (view_) view_->issue(slot, signature);
  CommunicatorReport& communicator = state_.communicators[slot];
  ++state_.calls;
  ++communicator.issued;
  if (order_) learn(communicator.id, signature);
  if (signature.op != Op::kSendRecv && communicator.milestones.wants(++collectives_issued_[slot])) {
    communicator.milestones.offer(milestone(collectives_issued_[slot], now));
  }
  if (recorder_)
    recorder_->note_call({state_.calls - 1,
                          slot,
                          {signature},
                          communicator.issued,
                          collectives_issued_[slot],
                          now + clock_offset_});
}

void Probe::enter(int slot, const Call& call, Duration now) {
  if (view_) view_->set_own_time(own_time_at(now));
  if (view_) view_->enter(slot, call, now);
  CommunicatorReport& communicator = state_.communicators[slot];
  if (call.signature.op != Op::kSendRecv)
    communicator.hash += hash_of_call(call.signature, ++communicator.collectives);
  ++communicator.entered;
  communicator.current = call;
  if (recorder_ && call.signature.op == Op::kSendRecv) recorder_->note_peers(call);
  communicator.entered_at = now + clock_offset_;
}

void Probe::complete(int slot, Duration now) {
  CommunicatorReport& communicator = state_.communicators[slot];
  const Signature& signature = communicator.current.signature;
  ++communicator.completed;
  if (recorder_) recorder_->note_completion(now + clock_offset_);
  if (signature.op != Op::kSendRecv) {
    communicator.timings.offer(
        {communicator.collectives, signature, communicator.entered_at, now + clock_offset_});
  }
  if (view_) view_->complete(slot, now);
}

void Probe::enter_more(int slot, std::uint64_t count) {
  state_.calls += count;
  state_.communicators[slot].issued += count;
  state_.communicators[slot].entered += count;
}

void Probe::complete(int slot, const OpTiming& stay) {
  CommunicatorReport& communicator = state_.communicators[slot];
  ++communicator.completed;
  if (stay.signature.op != Op::kSendRecv) communicator.timings.offer(stay);
}

void Probe::begin_waiting(int slot, const Call& call, Duration now) {
  // A collective stays as it is: `current` must be the one that `collectives` counts.
  Call& current = state_.communicators[slot].current;
  if (call.signature.op == Op::kSendRecv || current.signature.op == Op::kSendRecv) current = call;
  begin_waiting(slot, now);
}

void Probe::begin_waiting(int slot, Duration now) {
  switch_to(Activity::kWaiting, now);
  state_.blocked_on = state_.communicators[slot].id;
}

void Probe::begin_phase(Phase phase, Duration now) {
  switch_to(Activity::kPhase, now);
  if (view_) view_->set_phase(phase, now);
  state_.phase = phase;
}

void Probe::end_step(Duration now) {
  if (view_) view_->set_own_time(own_time_at(now));
  if (view_) view_->end_step(now);
  if (order_) order_->note_step_end();
  state_.step_milestones.offer(milestone(++state_.steps, now));
  state_.quickest_step =
      std::min(state_.quickest_step, state_.own_time - std::exchange(own_time_at_step_, state_.own_time));
}

const Report& Probe::full_report(Duration now) {
  settle(now);
  state_.clock = now + clock_offset_;
  if (order_) order_->copy_to(state_.patterns);
  return state_;
}

void Probe::begin_period() {
  if (view_) view_->begin_period();
  state_.begin_period();
}

void Probe::end_phase(Duration now) {
  if (view_) view_->set_phase(Phase::kTraining, now);
  state_.phase = Phase::kTraining;
}

Milestone Probe::milestone(std::uint64_t position, Duration now) {
  settle(now);
  return {position, now + clock_offset_, state_.own_time, *state_.gpu_time, state_.calls};
}

void Probe::learn(int communicator, Signature signature) {
  // A real probe cannot know which sizes of these must agree.
  if (view_ && (signature.op == Op::kSendRecv || signature.op == Op::kAllToAll)) signature = {signature.op};
  if (order_->note_calls(communicator, {signature}, false) != Novelty::kUsual &&
      std::exchange(departed_in_step_, state_.steps) != state_.steps)
    state_.departures = {state_.departures.count + 1, state_.calls, communicator, signature};
}

}  // namespace faultline
