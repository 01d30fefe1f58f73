#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/sim/profile.hpp"

namespace faultline::sim {

/// Each NIC's noise at a time. It keeps the latest draw, as thousands of messages ask for the same.
class NetworkNoise {
 public:
  explicit NetworkNoise(const Job& job);

  bool is_on() const { return !nics_.empty(); }

  /// By how much the wire time of what this rank sends over its NIC grows, on average from `start` for `time`.
  double factor(Rank sender, Duration start, Duration time = {});

  /// The same for each lane of an op. Leaves `factors` empty if it sends over no NIC.
  void draw(const Plan& plan, const Profile& profile, Duration start, std::vector<double>& factors);

 private:
  struct Nic {
    Duration phase{};
    std::int64_t interval = -1;
    double factor = 1;
  };

  const Job& job_;
  std::vector<Nic> nics_;
};

/// An op goes at the pace of the connection that is longest on the wire, so noise on one with slack costs nothing.
Duration duration_under(const std::vector<double>& factors, const Plan& plan, const Profile& profile);

}  // namespace faultline::sim
