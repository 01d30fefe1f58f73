#pragma once

#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/engine/lanes.hpp"

namespace faultline::engine {

/// Reads each rank's reports off the engine's history. They are what the real probe's code makes of the same
/// events, but only the events that a report shows are looked at: the latest, and those of its samples.
class Probes {
 public:
  /// The engine must keep its history.
  Probes(const Job& job, Engine& engine, const TelemetrySettings& settings, std::uint64_t seed,
         bool has_recorders);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes();

  /// Takes in the history up to `now`, and lets the engine forget it. With `send`, each living rank then reports.
  void catch_up(Time now, const std::function<void(const Report&)>& send = {});

  /// The flight recorders of the living ranks, if none has moved for `time` and some wait. Otherwise empty.
  FlightDumps::OfRanks dumps_if_still_for(Duration time);

  bool has_failed(Rank rank) const { return ranks_[rank].has_failed; }

 private:
  struct Watch;
  struct Stream;
  struct Note;

  /// What a rank's probe remembers besides its report.
  struct Memory {
    Duration clock_offset{};
    Time own_time_at_step = 0;
    Time moved_at = 0;
    Time time_outside_ops = 0;
    bool is_victim = false;
    bool has_failed = false;
    bool has_said_goodbye = false;
  };

  void take_notes(Watch& watch);
  void count_ended_ops(Watch& watch);
  void update(Watch& watch, int index, Report& report);
  void follow_open_ops(Watch& watch, int index, Report& report);
  void update_communicator(Watch& watch, Stream& stream, int index, CommunicatorReport& report);
  void update_steps(Watch& watch, int index, Report& report);
  Milestone milestone_of(Watch& watch, const Note& note, std::uint64_t position, int index) const;
  void forget(Watch& watch);

  const Job& job_;
  Engine& engine_;
  ProbeProfile profile_;
  bool has_recorders_;
  Lanes lanes_;
  Time before_ = -1;
  Time now_ = -1;
  std::vector<Watch> watches_;  ///< by cohort
  std::vector<Report> reports_;
  std::vector<Memory> ranks_;
};

}  // namespace faultline::engine
