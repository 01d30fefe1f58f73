#pragma once

#include "faultline/core/job/job.hpp"

namespace faultline::sim {

/// Each NIC's noise at a time. It keeps the latest draw, as thousands of messages ask for the same.
class NetworkNoise {
 public:
  explicit NetworkNoise(const Job& job);

  bool is_on() const { return !nics_.empty(); }

  /// By how much the wire time of what this rank sends over its NIC grows, on average from `start` for `time`.
  double factor(Rank sender, Duration start, Duration time = {});

 private:
  struct Nic {
    Duration phase{};
    std::int64_t interval = -1;
    double factor = 1;
  };

  const Job& job_;
  std::vector<Nic> nics_;
};

}  // namespace faultline::sim
