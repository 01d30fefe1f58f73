#pragma once

#include <map>

#include "faultline/sim/profile.hpp"

namespace faultline::sim {

/// What one op that goes by its profile adds to one lane of a member's probe.
struct LaneCredit {
  int index = 0;  ///< in the probe
  int sending_connections = 0;
  bool is_on_nic = false;
  LaneCounters counters;

  /// For `ops` of them. Together they kept the member `delay` longer than the profile says, `extra_wire` of that
  /// on this lane's wire. The rest was spent waiting for others.
  LaneCounters total(std::int64_t ops, Duration delay, Duration extra_wire) const {
    LaneCounters sum = counters;
    for_each_counter([&](auto& counter) { counter *= ops; }, sum);
    sum.peer_wait = std::max(sum.peer_wait + delay * sending_connections - extra_wire, Duration{});
    sum.wire += extra_wire;
    return sum;
  }

  bool operator==(const LaneCredit&) const = default;
};

/// A plan with its profile for each state that its links have been in.
class PricedPlan : public Plan {
 public:
  struct Price {
    std::vector<LinkId> impaired;  ///< the plan's links that a fault has hit
    bool is_cut = false;           ///< one of them is down
    Profile profile;
  };

  using Plan::Plan;

  /// For the network as it is now. The reference stays valid.
  const Price& price(const Network& network) {
    return network_version_ == network.version() ? *current_ : reprice(network);
  }

  /// Notes ops of one member that went by the profile, but for a `delay` that is not negative. Probes need their
  /// lanes only when they report, and by then many such ops are one sum.
  void defer(int member, const Profile& profile, Duration delay, std::int64_t ops = 1) {
    if (deferred_profile_ != &profile) start_deferring(profile);
    deferred_[member].ops += ops;
    deferred_[member].delay += delay;
  }

  /// For one such op: the part of its members' delay that other traffic has added on each load.
  void defer_contention(const Profile& profile, const std::vector<Duration>& by_load);

  /// Brings the probes' lanes up to date with those.
  void credit_deferred();

  LaneCredit credit_of(int lane, const Profile& profile) const;

 private:
  struct Deferred {
    std::int64_t ops = 0;
    Duration delay{};
  };

  const Price& reprice(const Network& network);
  void start_deferring(const Profile& profile);

  const Price* current_ = nullptr;
  std::uint64_t network_version_ = 0;
  const Profile* deferred_profile_ = nullptr;
  std::vector<Deferred> deferred_;             ///< by member
  std::vector<Duration> deferred_contention_;  ///< by load, or empty
  std::map<std::vector<std::pair<LinkId, double>>, Price> prices_;
};

}  // namespace faultline::sim
