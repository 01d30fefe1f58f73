#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "faultline/core/network.hpp"
#include "faultline/engine/column.hpp"
#include "faultline/engine/port.hpp"
#include "faultline/faults/timeline.hpp"

namespace faultline::engine {

/// What is wrong with each rank and link at any time. The engine asks in no order of time, and beyond the present.
/// So it works on a copy of the timeline, whose effects `catch_up` hands back once they have come to pass.
class Conditions {
 public:
  /// A time in which a rank's condition stays as it is.
  struct Spell : Condition {
    Time from = 0;
    Time until = 0;
    double uplink_share = 1;
  };

  /// Nothing changes after `end`.
  Conditions(Timeline& timeline, const Network& network, Duration end);

  const Ranks& victims() const { return ahead_.victims(); }

  /// Of a victim. Valid until the next call for that rank.
  const Spell& of(Rank rank, Time time);

  /// The first time from `time` on at which the victim's condition is not one that `holds` accepts.
  Time end_of(Rank rank, Time time, const auto& holds) {
    while (time < kEndless && holds(of(rank, time))) time = of(rank, time).until;
    return time;
  }

  bool may_slow(Transport transport) const { return slowed_[static_cast<std::size_t>(transport)]; }
  bool may_hit(LinkId link) const { return !owners_.empty() && owners_.contains(link); }

  /// Of a link that faults may hit. It lowers `until` to the time at which that share may change.
  double share_of(LinkId link, Time time, Time& until);

  void note_effect(Rank rank, Site site, Time time) { ahead_.note_effect(rank, site, duration_of(time)); }
  void note_use(LinkId link, Time time);

  std::optional<Mismatch> take_mismatch(Rank rank, Time time, Op op, bool sends) {
    return ahead_.take_mismatch(rank, duration_of(time), op, sends);
  }
  bool take_reordering(Rank rank, Time time) { return ahead_.take_reordering(rank, duration_of(time)); }

  /// Moves the present on to `now`.
  void catch_up(Duration now);

  /// Shows a rank's hardware in its report, as of the present.
  void show(Report& report);

 private:
  struct Owner {
    Rank rank = 0;
    std::optional<Transport> port;  ///< none for an uplink of its leaf switch
  };

  struct Hardware {
    Duration next_change{};
    double pcie_share = 1;
    std::array<Port, 2> ports;
    std::set<std::pair<Duration, Transport>> uses;  ///< of a port that is down, from the present on
  };

  Timeline& timeline_;
  Timeline ahead_;
  const Cluster& cluster_;
  Duration end_;
  Duration now_{};
  std::array<bool, 2> slowed_{};  ///< by Transport
  std::unordered_map<Rank, Spell> spells_;
  std::unordered_map<LinkId, std::vector<Owner>> owners_;
  std::map<Rank, Hardware> hardware_;
};

}  // namespace faultline::engine
