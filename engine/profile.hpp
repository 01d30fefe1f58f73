#pragma once

#include "faultline/engine/plan.hpp"

namespace faultline::engine {

/// How an op goes when all members enter together and nothing else uses its links. Times count from the entry.
struct Profile {
  struct LaneTimes {
    Duration gpu_wait{};
    Duration peer_wait{};
    Duration wire{};
  };

  bool in_lockstep = true;  ///< nobody leaves early, and nobody can be late for free
  Duration duration{};
  Duration shortest_stay{};      ///< a member that enters last still needs this long
  std::vector<Duration> exits;   ///< by member
  std::vector<Duration> slack;   ///< by member: how late it can enter without delaying the end
  std::vector<LaneTimes> lanes;  ///< as the plan's
};

/// Follows the schedule's dependencies, with each message priced by the most loaded link on its way. So a slow
/// link holds back the others just as in `step` fidelity. `shares` says by load how much of the link the op gets.
Profile profile_of(const Plan& plan, const std::vector<double>& shares);

/// The same walk's length on links that the op has to itself.
Duration nominal_duration(const Plan& plan);

}  // namespace faultline::engine
