#pragma once

#include "faultline/core/telemetry/probe.hpp"
#include "faultline/real/plugin/tracks.hpp"
#include "faultline/real/wire/frame.hpp"

namespace faultline::plugin {

/// Plays the tracks into the shared probe. An op counts from its kernel's start, as the host enqueues far ahead.
class Summarizer {
 public:
  explicit Summarizer(Tracks& tracks);

  void catch_up();

  /// Each changes rarely, so the reporter sends them only when they do.
  std::vector<real::Frame> memberships() const;
  real::Frame report();

 private:
  struct Followed {
    CommunicatorTrack* track;
    std::uint64_t entered = 0;
    std::uint64_t completed = 0;
    bool sends_and_receives = false;
    Call open_exchange;  ///< the sends and receives that run together, as one call
    int peers_in_exchange = 0;
  };

  struct Event {
    Duration at;
    int slot;              ///< -1 for the end of a step
    const OpTrack* entry;  ///< null for an exit
  };

  void gather(int slot, std::vector<Event>& events) const;
  void play(const Event& event);
  Call call_of(Followed& followed, const Call& call);
  void show_activity();
  Duration since_start(std::int64_t machine_time) const { return Duration{machine_time} - started_at_; }

  Tracks& tracks_;
  Duration started_at_;
  Duration played_to_{};
  Probe probe_{0};
  std::vector<Followed> followed_;
  std::uint64_t steps_ = 0;
  int newest_slot_ = 0;
};

}  // namespace faultline::plugin
