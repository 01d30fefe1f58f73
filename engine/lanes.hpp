#pragma once

#include "faultline/engine/engine.hpp"

namespace faultline::engine {

/// Keeps the lanes of the ranks' reports. An op's messages are counted from its plan when it ends, or from how far
/// it has come once a rank has been in it for a report period.
class Lanes {
 public:
  /// The call that a rank has entered last in a slot, or null.
  using LastCall = std::function<const Row*(int cohort, int slot, int index)>;

  /// A probe that does not `see_all` has only what the network's proxy thread tells of.
  Lanes(Engine& engine, bool sees_all, Time period, LastCall last_call)
      : engine_(engine), sees_all_(sees_all), period_(period), last_call_(std::move(last_call)) {}

  /// Begins an update, which takes in what has happened since the last one and up to `now`.
  void move_to(Time now);

  /// First for every part that may have ended since then.
  void count(const Part& part);

  /// Then for each rank and slot. `open` is the call that the rank is in, or null.
  void update(int cohort, int slot, int index, const Row* open, std::vector<Lane>& lanes);

 private:
  /// A fraction of an op that a fault gave another price, or a time for which it was stuck at that price.
  struct Surcharge {
    const Price* price = nullptr;
    double fraction = 0;
    Time stuck = 0;
  };
  using Surcharges = std::vector<Surcharge>;

  /// The ops that have ended on one side of a series, by the rank's index.
  struct Tally {
    const Series* series = nullptr;
    int side = 0;
    Time counted_at = -1;
    std::vector<double> all_ops;
    // Since the last update.
    std::vector<double> ops;
    std::vector<Time> stay;
    std::vector<Time> crowded;
    std::vector<double> extra_load;
    std::array<std::vector<double>, 2> extra_wire;
    std::vector<Surcharges> surcharges;
    /// What the lanes have of an op that is still open.
    std::unordered_map<int, std::vector<LaneCounters>> advances;
  };

  static void add(const std::vector<Leg>& legs, Time until, Surcharges& surcharges);
  Tally& tally_of(const Series& series, int side);
  LaneCounters* counters_of(const Plan::LaneShare& lane, std::span<const Rank> ranks, std::vector<Lane>& lanes);
  void credit(Tally& tally, int index, std::vector<Lane>& lanes);
  void advance(const Part& part, int index, std::vector<Lane>& lanes);
  const std::vector<LaneCounters>& progress_of(const Part& part, int index);

  Engine& engine_;
  bool sees_all_;
  Time period_;
  LastCall last_call_;
  Time before_ = -1;
  Time now_ = -1;
  std::deque<Tally> tallies_;                              ///< by side of any series
  std::vector<std::vector<std::vector<Tally*>>> counted_;  ///< in this update, by cohort and slot
  std::size_t next_lane_ = 0;
  // The counters of open ops, by the state that gives them: in this update, and in the one before.
  std::array<std::unordered_map<std::uint64_t, std::shared_ptr<const std::vector<LaneCounters>>>, 2> by_state_;
  std::map<std::tuple<const Series*, int, double>, const std::vector<LaneCounters>*> by_op_;
};

}  // namespace faultline::engine
