#pragma once

#include <unordered_set>

#include "faultline/sim/steady/steady_rank.hpp"
#include "faultline/sim/steady/step_table.hpp"

namespace faultline::sim {

/// Tells each rank's probe what the rank did in steps that have been solved.
class ProbeReplay {
 public:
  ProbeReplay(World& world, StepTable& table, Duration report_period);

  /// The ranks are where the first of a row of solved steps begins.
  void start(const std::vector<SteadyRank>& ranks);

  /// One more step is solved. `checkpoint` is the pause before it.
  void add_step(std::uint64_t step, Duration checkpoint);

  /// Up to and including that time, or to the end of the last solved step.
  void catch_up(Rank rank, Duration time);

  /// For a rank whose last solved step has ended.
  void finish(Rank rank);

 private:
  /// A call that its probe has yet to see complete.
  struct Pending {
    Duration exit{};
    Duration entry{};
    int place_in_probe = 0;
    const Action* action = nullptr;
    bool is_posted = false;  ///< its lanes show it
  };

  struct Cursor : SteadyRank {
    const Action* next = nullptr;  ///< null while the rank is not replayed
    std::vector<Pending> pending;  ///< by their exits
  };

  /// What one op is to one member. Most members of most plans are alike in this, and share one.
  struct Share {
    Duration stay{};   ///< by the profile
    Duration early{};  ///< how long before the op's end it leaves
    std::vector<LaneCredit> lanes;

    bool operator==(const Share&) const = default;
  };

  struct ShareHash {
    std::size_t operator()(const Share& share) const;
  };

  /// By seat.
  struct Tally {
    const Share* share = nullptr;
    std::uint32_t first_op = 0;
    std::uint32_t next_op = 0;
    int ops = 0;      ///< that the probe's lanes lack, as they do the next two
    float noise = 0;  ///< what it has added to the time on the wire, in ops
    Duration stay{};
  };

  void find_shares();

  class RankReplay;

  World& world_;
  StepTable& table_;
  Duration report_period_;
  std::vector<Cursor> cursors_;
  std::vector<Tally> tallies_;
  std::unordered_set<Share, ShareHash> shares_;
  std::uint64_t shared_version_ = 0;  ///< of the network
  std::uint64_t last_step_ = 0;
  std::array<Duration, 2> checkpoints_{};  ///< as the table's ends
};

}  // namespace faultline::sim
