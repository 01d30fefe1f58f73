#pragma once

#include "faultline/engine/plan.hpp"

namespace faultline::engine {

/// Where the members of an op end up when it cannot finish: each gets as far as the schedule lets it without those
/// who have stopped and without the connections that are cut.
class StallFrontier {
 public:
  /// The fraction `progress` is done. Member m posts nothing from round `halts[m]` on; `cut` is by connection, or
  /// empty.
  StallFrontier(const Plan& plan, double progress, const std::vector<int>& halts, const std::vector<bool>& cut);

  /// The first round that the member has not posted on that channel; kNoRound if it has got through.
  int first_unposted(int member, int channel) const;

  bool gets_through(int member) const;

 private:
  const Plan& plan_;
  std::vector<int> halts_;
  std::vector<int> stuck_in_;  ///< by seat: the first round that it never completes
};

}  // namespace faultline::engine
