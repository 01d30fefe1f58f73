#pragma once

#include "faultline/sim/plan.hpp"

namespace faultline::sim {

/// Where the members of an op end up when it cannot finish: each gets as far as the schedule lets it without those
/// who have stopped and without the connections that are cut.
class StallFrontier {
 public:
  /// All rounds before `round` are done. Member m posts nothing from `halts[m]` on; `cut` is by connection.
  StallFrontier(const Plan& plan, int round, const std::vector<int>& halts, const std::vector<bool>& cut);

  /// The first round that the member has not posted on that channel; kNoRound if it has got through.
  int first_unposted(int member, int channel) const;

  bool gets_through(int member) const;

 private:
  const Plan& plan_;
  std::vector<int> halts_;
  std::vector<int> stuck_in_;  ///< by seat: the first round that it never completes
};

}  // namespace faultline::sim
