#pragma once

#include <deque>
#include <map>

#include "faultline/engine/cohorts.hpp"
#include "faultline/engine/conditions.hpp"
#include "faultline/engine/profile.hpp"

namespace faultline::engine {

/// Who takes part in the ops that a cohort's call stands for: one group for each communicator of a kind, or for
/// each pair of a sender and a receiver.
struct Seating {
  enum class Way { kBoth, kSending, kReceiving };

  /// A cohort's part in it.
  struct Side {
    int cohort = 0;
    int slot = 0;
    Way way = Way::kBoth;
    std::vector<int> seats;     ///< by the rank's index in its cohort
    std::vector<int> groups;    ///< likewise
    std::vector<int> by_group;  ///< those indices, equally many for each group
  };

  struct Seat {
    int side = 0;
    int index = 0;
  };

  int size = 0;    ///< of each group, whose seats follow each other
  int offset = 0;  ///< from a sender to its receiver; 0 for a collective
  std::vector<Side> sides;
  std::vector<Seat> seats;
  std::vector<Rank> ranks;         ///< by seat
  std::vector<int> communicators;  ///< by group

  int groups() const { return static_cast<int>(communicators.size()); }
  std::span<const Seat> seats_of(int group) const {
    return std::span(seats).subspan(static_cast<std::size_t>(group) * size, size);
  }
  std::span<const Rank> ranks_of(int group) const {
    return std::span(ranks).subspan(static_cast<std::size_t>(group) * size, size);
  }
};

/// The share of a kind of link that an op keeps busy, and with how many connections.
struct Demand {
  double share = 0;
  double connections = 0;
};
using Demands = std::array<Demand, 4>;  ///< by Network::Kind

/// How an op goes with a given share of each of its links.
struct Price {
  const Plan* plan = nullptr;
  Profile profile;
  std::vector<bool> cut;  ///< by connection; empty if no link is down, and then `profile` counts those as up
  // An op goes at the pace of the connection that is longest on the wire, so noise on one with slack costs less.
  std::vector<double> nic_weights;  ///< by member: its longest over a NIC, against the longest of all
  double nvlink_weight = 0;
  // How busy the busiest NIC is against the op's busiest link, and how busy one member keeps it. Beyond that,
  // what one sender or member has too much is evened out with the others on that link.
  double nic_use = 1;
  double member_use = 1;
};

/// What faults make of a group's ops for a time.
struct Disturbance {
  Time from = 0;
  Time until = 0;
  const Price* price = nullptr;
  std::vector<LinkId> impaired;
  bool halts = false;  ///< a member is dead, or its GPU hangs
};

/// A link that several groups of a series may crowd.
struct Bottleneck {
  LinkId link = 0;
  bool is_uplink = false;
  std::pair<Time, Time>* busy = nullptr;   ///< the latest time in which the seating's ops have kept it so
  std::vector<std::pair<int, Time>> work;  ///< by group: the time for which its op needs all of the link
  Time other_work = 0;                     ///< of like calls in other cohorts, which are taken to run meanwhile
};

/// All ops of one signature in one seating.
struct Series {
  /// A group that faults may hit.
  struct Exposure {
    std::vector<int> victims;                   ///< members
    std::vector<std::pair<int, LinkId>> links;  ///< with their loads
    Disturbance latest;
  };

  /// What noise and uneven experts make of a group's latest op, and of others that begin in the same time.
  struct Pace {
    Time length = 0;
    Time from = -HUGE_VAL;
    Time until = HUGE_VAL;
    double stretch = 1;
    double volume = 1;  ///< of its bytes, against the plan's
  };

  const Seating* seating = nullptr;
  Signature signature;
  int uneven = Collective::kEven;
  int first_side = 0;                ///< among the sides of all series
  std::vector<const Price*> prices;  ///< by group, while no fault hits it
  std::map<int, Exposure> exposed;   ///< by group
  bool is_plain = false;             ///< all members of a group enter and leave in lockstep
  std::vector<Pace> paces;           ///< by group
  std::vector<double> noise;         ///< by seat, if any: the share that it adds to the time on a NIC's wires
  std::vector<Bottleneck> bottlenecks;
  /// By group and lane, if it has any: how much of what other groups add to its op is on the lane's wires.
  std::vector<std::vector<float>> crowding;
  Demands demands;
  std::array<bool, 2> uses{};  ///< by Transport

  bool shares_ports_with(const Series& other) const {
    return (uses[0] && other.uses[0]) || (uses[1] && other.uses[1]);
  }
};

/// The series of a job's calls, with their prices.
class Catalogue {
 public:
  struct Entry {
    Series* series = nullptr;
    int side = 0;
  };

  /// With `are_priced` false, the series have no prices.
  Catalogue(const Job& job, const Cohorts& cohorts, const Network& network, Conditions& conditions,
            bool are_priced);

  /// `offset` is to the peer of a send or a receive.
  Entry find(int cohort, int slot, const Signature& signature, int uneven, Seating::Way way, int offset);

  std::deque<Series>& series() { return series_; }
  int sides() const { return sides_; }

  /// Of an exposed group. Valid until the next call for it.
  const Disturbance& disturbance_of(Series& series, int group, Time time);

  /// By member: the round from which it posts nothing at that time, in an op that has come so far.
  std::vector<int> halts_of(Series& series, int group, Time time, double progress, const auto& entry_of) {
    const Plan& plan = *series.prices[group]->plan;
    std::vector<int> halts(plan.size(), kNoRound);
    if (!series.exposed.contains(group)) return halts;
    for (const int member : series.exposed.at(group).victims) {
      const Rank rank = series.seating->ranks_of(group)[member];
      const int middle = plan.schedule_index().middle_round(member);
      // A GPU stops in a collective that it has not half done, and otherwise in its next call.
      const bool has_come_to_stop =
          series.seating->offset == 0 || conditions_.of(rank, entry_of(member)).gpu_hangs;
      const Condition& condition = conditions_.of(rank, time);
      if (condition.gpu_hangs && has_come_to_stop && progress <= 1.0 * middle / plan.schedule().rounds())
        halts[member] = middle;
      if (condition.dead) halts[member] = 0;
    }
    return halts;
  }

 private:
  const Seating& seating_of(int communicator, int sender, int sender_slot, int offset);
  void price(const std::vector<Series*>& siblings);
  void find_bottlenecks(Series& series, const std::vector<LinkId>* links,
                        const std::unordered_map<LinkId, Time>& work);
  void expose(Series& series, int group);
  const Plan& plan_of(const Series& series, int group);
  const Price& price_of(const Plan& plan, std::vector<double> shares = {}, const std::vector<int>& down = {});

  const Job& job_;
  const Cohorts& cohorts_;
  const Network& network_;
  Conditions& conditions_;
  bool prices_at_once_ = false;
  int sides_ = 0;
  std::vector<std::vector<int>> kinds_;  ///< the communicators of each
  std::vector<bool> is_exposed_;         ///< by rank
  std::map<std::array<int, 4>, Seating> seatings_;
  std::map<std::pair<const Seating*, LinkId>, std::pair<Time, Time>> busy_;
  std::deque<Series> series_;
  std::map<std::tuple<const Seating*, Signature, int>, Series*> series_by_call_;
  std::vector<std::array<std::pair<std::uint64_t, Entry>, 61>>
      entries_;  ///< by cohort: a cache, by a hash of the call
  std::unordered_map<std::uint64_t, Plan> plans_;
  std::unordered_map<std::uint64_t, Price> prices_;
};

}  // namespace faultline::engine
