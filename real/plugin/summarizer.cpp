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

Summarizer::Summarizer(Tracks& tracks) : tracks_(tracks), started_at_(machine_time()) {
  for (const auto& entry : tracks_.communicators) {
    const CommunicatorTrack* track = entry;
    if (track == nullptr || !track->is_finalized) break;
    ++first_followed_;
  }
}

void Summarizer::note_spoiled(std::uint64_t step, std::uint64_t calls) {
  const std::lock_guard lock(mutex_);
  numerics_.spoiled_step = step;
  numerics_.spoiled_call = calls;
}

void Summarizer::note_checksum(const Checksum& checksum) {
  const std::lock_guard lock(mutex_);
  if (checksum.position == Numerics::kLineageStep) numerics_.lineage = checksum.hash;
  checksums_.offer(checksum);
}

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
  advance_to(machine_time() - started_at_);
}

void Summarizer::advance_to(Duration time) {
  const Duration elapsed = std::max(time - played_to_, Duration{});
  const StreamWaits* waits = stream_waits_;
  if (const std::optional<Duration> total = waits != nullptr ? waits->total() : std::nullopt) {
    const Duration waiting = std::clamp(*total - waited_, Duration{}, elapsed);
    waited_ += waiting;
    const bool is_working = phase_ == Phase::kTraining && !is_program_waiting_;
    probe_.set_own_time(probe_.state().own_time + (is_working ? elapsed - waiting : 0s));
  }
  played_to_ += elapsed;
}

void Summarizer::play_tracks() {
  for (std::size_t next = first_followed_ + followed_.size();
       next < Tracks::kMostCommunicators && tracks_.communicators[next] != nullptr; ++next) {
    nccl_.follow(static_cast<int>(probe_.state().communicators.size()));
    followed_.push_back(tracks_.communicators[next]);
  }
  if (followed_.empty() && steps_ == tracks_.steps && phase_ == tracks_.phase) return;
  std::vector<Event> events;
  for (int communicator = 0; communicator < std::ssize(followed_); ++communicator) gather(communicator, events);
  for (const std::uint64_t steps = tracks_.steps; steps_ < steps; ++steps_)
    events.push_back({since_start(tracks_.step_ended_at), Event::Kind::kStepEnd});
  if (tracks_.phase != phase_) events.push_back({since_start(tracks_.phase_began_at), Event::Kind::kPhase});
  std::ranges::stable_sort(events, {}, &Event::at);
  if (const StreamWaits* waits = stream_waits_; waits != nullptr && waits->is_waiting())
    hold_back_last_exit(events);
  for (const Event& event : events) play(event);
  show_activity();
  for (int i = 0; i < std::ssize(followed_); ++i) followed_[i]->ops_read = nccl_[i].completed;
}

/// A communicator's events in their order, with times that never go back, so that sorting keeps that order.
void Summarizer::gather(int communicator, std::vector<Event>& events) {
  CommunicatorTrack& track = *followed_[communicator];
  nccl_[communicator].enqueued = track.ops_begun;
  nccl_[communicator].is_finalized = track.is_finalized;
  std::uint64_t entered = nccl_[communicator].entered;
  std::uint64_t completed = nccl_[communicator].completed;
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

/// NCCL tells of a kernel's end when its first thread is through, and others may wait on. So while the compute
/// stream waits for NCCL, the op that seems to have ended last has not.
void Summarizer::hold_back_last_exit(std::vector<Event>& events) {
  std::int64_t open = std::ranges::count(events, Event::Kind::kEntry, &Event::kind) -
                      std::ranges::count(events, Event::Kind::kExit, &Event::kind);
  for (int i = 0; i < std::ssize(followed_); ++i)
    open += static_cast<std::int64_t>(nccl_[i].entered - nccl_[i].completed);
  const auto last = std::ranges::find(events.rbegin(), events.rend(), Event::Kind::kExit, &Event::kind);
  if (open == 0 && last != events.rend()) events.erase(std::next(last).base());
}

void Summarizer::play(const Event& event) {
  advance_to(event.at);
  if (event.kind == Event::Kind::kStepEnd) {
    probe_.end_step(played_to_);
  } else if (event.kind == Event::Kind::kPhase) {
    phase_ = tracks_.phase;
  } else if (event.kind == Event::Kind::kExit) {
    nccl_.exit(event.communicator, played_to_);
  } else {
    nccl_.enter(event.communicator, event.op->call, played_to_);
  }
  show_activity();
}

void Summarizer::show_activity() {
  is_program_waiting_ = program_.show_waiting(played_to_);
  if (!is_program_waiting_) nccl_.show_activity(phase_, played_to_);
}

std::vector<real::Frame> Summarizer::memberships() {
  const std::lock_guard lock(mutex_);
  std::vector<real::Frame> frames;
  for (int i = 0; i < std::ssize(followed_); ++i) {
    const CommunicatorTrack& track = *followed_[i];
    const char* better_label = track.program_label;
    const real::Membership membership{track.hash, track.size, track.member, nccl_[i].sends_and_receives,
                                      better_label != nullptr ? better_label : track.label};
    frames.push_back(membership.to_frame(nccl_[i].slot));
  }
  program_.add_memberships(frames);
  return frames;
}

bool Summarizer::has_drifted() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(followed_, [](const CommunicatorTrack* track) { return track->has_drifted.load(); });
}

void Summarizer::copy_lanes(const CommunicatorTrack& track, int slot) {
  for (const LaneTrack& lane : track.lanes) {
    if (lane.key == 0) continue;
    LaneCounters& counters =
        probe_.lane(slot, probe_.lane_index(slot, lane.channel(), lane.peer(), Transport::kNic));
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
  for (int i = 0; i < std::ssize(followed_); ++i) copy_lanes(*followed_[i], nccl_[i].slot);
  Report report = probe_.report(played_to_);
  probe_.begin_period();
  nccl_.finish(report, played_to_);
  report.numerics = numerics_;
  report.numerics.checksums.assign(checksums_.begin(), checksums_.end());
  checksums_.clear();
  report.patterns = program_.patterns([&](const char* label) {
    // Sends between two members may have a communicator of their own.
    std::optional<int> slot;
    for (int i = 0, largest = 0; i < std::ssize(followed_); ++i) {
      if (followed_[i]->program_label != label || followed_[i]->size <= largest) continue;
      largest = followed_[i]->size;
      slot = nccl_[i].slot;
    }
    return slot;
  });
  for (int i = 0; i < std::ssize(followed_); ++i) {
    if (followed_[i]->has_overflowed)
      std::erase_if(report.communicators,
                    [&](const CommunicatorReport& each) { return each.id == nccl_[i].slot; });
  }
  return report;
}

}  // namespace faultline::plugin
