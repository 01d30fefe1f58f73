#pragma once

#include "faultline/core/job/job.hpp"

namespace faultline::engine {

/// Each NIC's noise at a time. It keeps the latest draws, as thousands of messages ask for the same.
class NetworkNoise {
 public:
  explicit NetworkNoise(const Job& job);

  bool is_on() const { return !nics_.empty(); }

  /// By how much the wire time of what this rank sends over its NIC grows, on average from `start` for `time`.
  double factor(Rank sender, Duration start, Duration time = {});

  /// The start of the interval that `time` is in.
  Duration changed_at(Rank sender, Duration time) const {
    return time - (time + nics_[nic_of_[sender]].phase) % Noise::kNetworkInterval;
  }

 private:
  struct Nic {
    Duration phase{};
    std::array<std::pair<std::int64_t, double>, 2> draws{
        {{-1, 1}, {-1, 1}}};  ///< an even interval's, and an odd one's
  };

  const Job& job_;
  std::vector<Nic> nics_;
  std::vector<int> nic_of_;  ///< by rank
};

}  // namespace faultline::engine
