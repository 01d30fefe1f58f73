#pragma once

#include <mutex>

#include "faultline/real/plugin/program_calls.hpp"
#include "faultline/real/plugin/stream_waits.hpp"
#include "faultline/real/plugin/tracks.hpp"

namespace faultline::plugin {

/// Plays a process's events into the shared probe: NCCL's from the tracks, and the program's as they happen. An op
/// of NCCL's counts from its kernel's start, as the host enqueues far ahead. Any thread may call it.
class Summarizer {
 public:
  explicit Summarizer(Tracks& tracks);

  void catch_up();

  /// From now on own time is all but those waits, and ops that run beside compute take nothing from it.
  void follow(const StreamWaits& waits) { stream_waits_ = &waits; }

  /// Calls `change(program, phase, now)`, and returns its result.
  template <class Change>
  int change_program(const Change& change) {
    const std::lock_guard lock(mutex_);
    play_to_now();
    const int result = change(program_, phase_, played_to_);
    show_activity();
    return result;
  }

  /// A step that was guessed from the calls is no evidence of their pattern.
  void end_step(bool is_inferred);

  void note_spoiled(std::uint64_t step, std::uint64_t calls);
  void note_checksum(const Checksum& checksum);

  /// Each changes rarely, so the reporter sends them only when they do.
  std::vector<real::Frame> memberships();
  Report report();
  bool has_drifted();

 private:
  struct Event {
    enum class Kind { kEntry, kExit, kStepEnd, kPhase };

    Duration at;
    Kind kind;
    int communicator = 0;  ///< in `followed_` and `nccl_`
    const OpTrack* op = nullptr;
  };

  void play_tracks();
  void play_to_now();
  void advance_to(Duration time);
  void gather(int communicator, std::vector<Event>& events);
  void hold_back_last_exit(std::vector<Event>& events);
  void play(const Event& event);
  void show_activity();
  void copy_lanes(const CommunicatorTrack& track, int slot);
  Duration since_start(std::int64_t machine_time) const { return Duration{machine_time} - started_at_; }

  std::mutex mutex_;
  Tracks& tracks_;
  Duration started_at_;
  Duration played_to_{};
  Probe probe_{0};
  ProgramCalls program_{probe_};
  NcclProbe nccl_{probe_};
  std::vector<CommunicatorTrack*> followed_;
  std::size_t first_followed_ = 0;  ///< among the tracks, of which a rebuilt job has left some behind
  std::uint64_t steps_ = tracks_.steps;
  Numerics numerics_;
  Sample<Checksum> checksums_;
  Phase phase_ = Phase::kTraining;
  std::atomic<const StreamWaits*> stream_waits_ = nullptr;
  Duration waited_{};  ///< as much of those as has been played
  bool is_program_waiting_ = false;
};

}  // namespace faultline::plugin
