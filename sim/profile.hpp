#pragma once

#include "faultline/sim/plan.hpp"

namespace faultline::sim {

/// How an op goes when all members enter together and nothing else uses its links. Times count from the entry.
struct Profile {
  struct LaneTimes {
    Duration gpu_wait{};
    Duration peer_wait{};
    Duration wire{};
  };

  bool in_lockstep = true;  ///< nobody leaves early, and nobody can be late for free
  Duration duration{};
  Duration shortest_stay{};     ///< a member that enters last still needs this long
  std::vector<Duration> exits;  ///< by member
  std::vector<Duration> slack;  ///< by member: how late it can enter without delaying the end
  std::vector<int> exit_order;
  std::vector<LaneTimes> lanes;  ///< as the plan's

  /// The fraction that is done when the last member enters. Those who came early have run ahead for `time`, as far
  /// as the slack of those who came late allowed.
  double head_start(Duration time) const { return ratio(std::min(time, duration - shortest_stay), duration); }

  /// The fraction that is done when the first member leaves.
  double first_exit(double head_start) const {
    return std::min(std::max(ratio(exit_of(leaver(0)), duration), head_start + ratio(shortest_stay, duration)),
                    1.0);
  }

  Duration exit_of(int member) const { return in_lockstep ? duration : exits[member]; }
  Duration slack_of(int member) const { return in_lockstep ? 0s : slack[member]; }
  int leaver(int place) const { return in_lockstep ? place : exit_order[place]; }
};

/// Follows the schedule's dependencies, with each message priced by the most loaded link on its way. So a slow
/// link holds back the others just as in `step` fidelity. A link that is down counts as healthy.
Profile profile_of(const Plan& plan, const Network& network);

/// The same walk's length on healthy links.
Duration nominal_duration(const Plan& plan, const Network& network);

}  // namespace faultline::sim
