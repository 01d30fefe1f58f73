#include "faultline/real/plugin/summarizer.hpp"

#include "faultline/real/wire/loop.hpp"

namespace faultline::plugin {
namespace {

const OpTrack* op_numbered(const CommunicatorTrack& track, std::uint64_t number) {
  const OpTrack& op = track.ops[(number - 1) % CommunicatorTrack::kOps];
  return op.number.load(std::memory_order_acquire) == number ? &op : nullptr;
}

/// Some ops get no kernel events, such as symmetric kernels in a graph. They are over once a later op has begun.
/// Sends and receives that run together begin in any order, so for one of them the later op must have ended.
std::int64_t overtaken_at(const CommunicatorTrack& track, std::uint64_t number) {
  while (const OpTrack* later = op_numbered(track, ++number)) {
    const bool is_proof =
        later->call.signature.op == Op::kSendRecv ? later->exited_at != 0 : later->entered_at != 0;
    if (is_proof) return later->entered_at;
  }
  return 0;
}

}  // namespace

Summarizer::Summarizer(Tracks& tracks) : tracks_(tracks), started_at_(real::machine_time()) {}

void Summarizer::catch_up() {
  const std::lock_guard lock(mutex_);
  play_tracks();
}

void Summarizer::end_step(bool is_inferred) {
  const std::lock_guard lock(mutex_);
  play_to_now();
  probe_.end_step(played_to_);
  if (!is_inferred) program_.note_step_end();
}

void Summarizer::play_to_now() {
  play_tracks();
  played_to_ = std::max(played_to_, real::machine_time() - started_at_);
}

void Summarizer::play_tracks() {
  while (followed_.size() < Tracks::kMostCommunicators && tracks_.communicators[followed_.size()] != nullptr) {
    const int slot = probe_.add_communicator(static_cast<int>(probe_.state().communicators.size()));
    followed_.push_back({tracks_.communicators[followed_.size()], slot});
  }
  if (followed_.empty() && steps_ == tracks_.steps && phase_ == tracks_.phase) return;
  std::vector<Event> events;
  for (int communicator = 0; communicator < std::ssize(followed_); ++communicator) gather(communicator, events);
  for (const std::uint64_t steps = tracks_.steps; steps_ < steps; ++steps_)
    events.push_back({since_start(tracks_.step_ended_at), Event::Kind::kStepEnd});
  if (tracks_.phase != phase_) events.push_back({since_start(tracks_.phase_began_at), Event::Kind::kPhase});
  std::ranges::stable_sort(events, {}, &Event::at);
  for (const Event& event : events) play(event);
  show_activity();
  for (const Followed& followed : followed_) followed.track->ops_read = followed.completed;
}

/// A communicator's events in their order, with times that never go back, so that sorting keeps that order.
void Summarizer::gather(int communicator, std::vector<Event>& events) const {
  CommunicatorTrack& track = *followed_[communicator].track;
  std::uint64_t entered = followed_[communicator].entered;
  std::uint64_t completed = followed_[communicator].completed;
  Duration last{};
  while (true) {
    const OpTrack* oldest = completed < entered ? op_numbered(track, completed + 1) : nullptr;
    const OpTrack* next = op_numbered(track, entered + 1);
    const std::int64_t exit = oldest == nullptr ? 0 : oldest->exited_at.load();
    std::int64_t entry = next == nullptr ? 0 : next->entered_at.load();
    if (const std::int64_t overtaken = next != nullptr && entry == 0 ? overtaken_at(track, entered + 1) : 0;
        overtaken != 0 && next->entered_at == 0) {
      OpTrack& skipped = track.ops[entered % CommunicatorTrack::kOps];
      entry = skipped.entered_at = skipped.exited_at = overtaken;
    }
    if (exit == 0 && entry == 0) return;
    const bool is_exit = exit != 0 && (entry == 0 || exit <= entry);
    last = std::max(last, since_start(is_exit ? exit : entry));
    events.push_back({last, is_exit ? Event::Kind::kExit : Event::Kind::kEntry, communicator, next});
    ++(is_exit ? completed : entered);
  }
}

void Summarizer::play(const Event& event) {
  played_to_ = std::max(played_to_, event.at);
  if (event.kind == Event::Kind::kStepEnd) {
    probe_.end_step(played_to_);
  } else if (event.kind == Event::Kind::kPhase) {
    phase_ = tracks_.phase;
  } else if (Followed& followed = followed_[event.communicator]; event.kind == Event::Kind::kExit) {
    ++followed.completed;
    probe_.complete(followed.slot, played_to_);
  } else {
    const Call call = call_of(followed, event.op->call);
    ++followed.entered;
    newest_ = event.communicator;
    probe_.issue(followed.slot, call.signature, played_to_);
    probe_.enter(followed.slot, call, played_to_);
  }
  show_activity();
}

Call Summarizer::call_of(Followed& followed, const Call& call) {
  if (call.signature.op != Op::kSendRecv) return call;
  followed.sends_and_receives = true;
  Call& exchange = followed.open_exchange;
  if (followed.entered == followed.completed) {
    exchange = {call.signature};
    followed.peers_in_exchange = 0;
  }
  exchange.send_to = std::max(exchange.send_to, call.send_to);
  exchange.receive_from = std::max(exchange.receive_from, call.receive_from);
  // With more peers than a call can name, naming some would show waits that are not there.
  return ++followed.peers_in_exchange > 2 ? Call{call.signature} : exchange;
}

void Summarizer::show_activity() {
  if (program_.show_waiting(played_to_)) return;
  for (std::size_t other = 0; other < followed_.size() && !followed_[newest_].is_open(); ++other) {
    if (followed_[other].is_open()) newest_ = other;
  }
  if (!followed_.empty() && followed_[newest_].is_open()) {
    probe_.begin_waiting(followed_[newest_].slot, played_to_);
  } else if (phase_ != Phase::kTraining) {
    probe_.begin_phase(phase_, played_to_);
  } else {
    probe_.begin_host_work(played_to_);
  }
}

std::vector<real::Frame> Summarizer::memberships() {
  const std::lock_guard lock(mutex_);
  std::vector<real::Frame> frames;
  for (const Followed& followed : followed_) {
    const CommunicatorTrack& track = *followed.track;
    const char* better_label = track.program_label;
    const real::Membership membership{track.hash, track.size, track.member, followed.sends_and_receives,
                                      better_label != nullptr ? better_label : track.label};
    frames.push_back(membership.to_frame(followed.slot));
  }
  program_.add_memberships(frames);
  return frames;
}

bool Summarizer::has_drifted() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(followed_,
                             [](const Followed& followed) { return followed.track->has_drifted.load(); });
}

void Summarizer::copy_lanes(const Followed& followed) {
  for (const LaneTrack& lane : followed.track->lanes) {
    if (lane.key == 0) continue;
    LaneCounters& counters =
        probe_.lane(followed.slot, probe_.lane_index(followed.slot, lane.channel(), lane.peer(), Transport::kNic));
    if (lane.is_send()) {
      counters = {lane.posted,
                  lane.started,
                  lane.done,
                  counters.receives_posted,
                  counters.receives_done,
                  lane.bytes,
                  Duration{lane.gpu_wait},
                  Duration{lane.peer_wait},
                  Duration{lane.wire}};
    } else {
      counters.receives_posted = lane.posted;
      counters.receives_done = lane.done;
    }
  }
}

Report Summarizer::report() {
  const std::lock_guard lock(mutex_);
  play_to_now();
  for (const Followed& followed : followed_) copy_lanes(followed);
  Report report = probe_.report(played_to_);
  probe_.begin_period();

  // NCCL shows nothing of compute, and kernels of different communicators start in no fixed order.
  report.gpu_time.reset();
  report.departures = {};
  report.patterns = program_.patterns();
  // Ops that are enqueued while none runs tell a GPU that is stuck from a host that has made no call.
  if (report.blocked_on == Report::kNotBlocked) {
    for (const Followed& followed : followed_)
      report.communicators[followed.slot].issued = followed.track->ops_begun;
  }
  for (const Followed& followed : followed_) {
    if (followed.track->has_overflowed)
      std::erase_if(report.communicators,
                    [&](const CommunicatorReport& each) { return each.id == followed.slot; });
  }
  return report;
}

}  // namespace faultline::plugin
