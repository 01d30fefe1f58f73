#pragma once

#include <set>
#include <vector>

#include "faultline/core/comm/signature.hpp"
#include "faultline/core/random.hpp"
#include "faultline/core/recovery.hpp"
#include "faultline/faults/truth.hpp"

namespace faultline {

/// Tells a backend what is wrong with whom and when, and hears back when each fault first bites.
class Timeline {
 public:
  Timeline(std::vector<Fault> faults, const Cluster& cluster, std::uint64_t seed = 0);

  /// For a fault that waits for the job to get somewhere. Until then its time is kNever.
  void begin(int fault, Duration now);

  /// Before its time, if it is active.
  void end(int fault, Duration now);

  /// The ranks that any fault ever hits.
  const Ranks& victims() const { return victims_; }

  Condition condition(Rank rank, Duration now) const;

  /// The share of its bandwidth to the spine that a leaf switch has left.
  double uplink_share(int leaf, Duration now) const;

  /// The first time after `now` at which the rank's condition may differ, or kNever.
  Duration next_change(Rank rank, Duration now) const;

  /// A mismatch happens once on each of its ranks; this uses it up.
  std::optional<Mismatch> take_mismatch(Rank rank, Duration now) { return take(rank, now, false); }

  /// The same, if it fits a call of that op, which `sends` or not.
  std::optional<Mismatch> take_mismatch(Rank rank, Duration now, Op op, bool sends) {
    const std::optional<Mismatch> due = next_mismatch(rank, now);
    return due && (is_of_send(*due) ? sends : op != Op::kSendRecv) ? take_mismatch(rank, now) : std::nullopt;
  }

  /// The one that `take_mismatch` would give.
  std::optional<Mismatch> next_mismatch(Rank rank, Duration now) const;

  /// As `take_mismatch`, for a mismatch of order, which waits for two calls that can race.
  bool take_reordering(Rank rank, Duration now) { return take(rank, now, true).has_value(); }

  void note_effect(Rank rank, Site site, Duration now);
  void note_link_effect(Rank rank, Transport link, Duration now);

  /// The faults of that site that happen once have happened on the rank.
  void use_up(Rank rank, Site site, Duration now, bool is_harmless);

  /// Whether a simulated checkpoint that ends now is whole and sound.
  bool try_to_save(Duration now);

  /// For an effect that another process's timeline has noted.
  void note(int fault, Duration time);

  /// Notes the effects up to `now` from a copy that has been run further than that.
  void adopt_effects(const Timeline& ahead, Duration now);

  /// Ends the faults that have begun and that the intervention gets rid of.
  void cure(const Intervention& intervention, Duration now);

  /// From here on, a backend's time 0 is this time of the run.
  void set_origin(Duration origin);

  const std::vector<Injected>& injected() const { return injected_; }

 private:
  void apply(int index, Duration now, Condition& condition) const;
  Condition condition_under(int index, Duration now) const;
  bool is_armed(int fault, Rank rank, Duration now) const;
  std::optional<int> armed_mismatch(Rank rank, Duration now, bool of_order) const;
  std::optional<Mismatch> take(Rank rank, Duration now, bool of_order);

  std::vector<Fault> faults_;
  std::vector<Injected> injected_;
  std::vector<std::vector<int>> faults_of_;  ///< by rank
  RandomStream spells_;
  Ranks victims_;
  Duration origin_{};
  std::set<std::pair<int, Rank>> used_up_;
};

}  // namespace faultline
