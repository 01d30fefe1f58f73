#pragma once

#include <map>

#include "faultline/sim/profile.hpp"

namespace faultline::sim {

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
  void defer(int member, const Profile& profile, Duration delay, std::uint64_t ops = 1) {
    if (deferred_profile_ != &profile) start_deferring(profile);
    deferred_[member].ops += ops;
    deferred_[member].delay += delay;
  }

  /// Brings the probes' lanes up to date with those.
  void credit_deferred();

  /// What the next op will read, once the plan itself is in the cache.
  void prefetch_parts() const;

  /// What a member adds to one lane of its probe in `ops` ops. Together they kept it `delay` longer than the
  /// profile says, `extra_wire` of that on this lane's wire.
  LaneCounters lane_total(int lane, const Profile& profile, Duration delay, Duration extra_wire = {},
                          std::uint64_t ops = 1) const;

 private:
  struct Deferred {
    std::uint64_t ops = 0;
    Duration delay{};
  };

  const Price& reprice(const Network& network);
  void start_deferring(const Profile& profile);

  const Price* current_ = nullptr;
  std::uint64_t network_version_ = 0;
  const Profile* deferred_profile_ = nullptr;
  std::vector<Deferred> deferred_;  ///< by member
  std::map<std::vector<std::pair<LinkId, double>>, Price> prices_;
};

}  // namespace faultline::sim
