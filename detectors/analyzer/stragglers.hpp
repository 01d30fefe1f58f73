#pragma once

#include <map>
#include <vector>

#include "faultline/core/statistics.hpp"
#include "faultline/detectors/analyzer/excess_tests.hpp"
#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/laps.hpp"
#include "faultline/detectors/detector.hpp"
#include "faultline/detectors/suspect_log.hpp"

namespace faultline::analyzer {

/// The longest time among the least busy of some like ranks, if most of them need longer, and else infinity.
/// `tolerance` is the share by which sound ranks can differ. Reorders the times.
double limit_of_least_busy(std::span<double> times, double tolerance);

/// S1: the ranks on the critical path, which need more time of their own for the same work than the least busy
/// ranks do. That may be one rank, a pattern of ranks, or most of them.
///
/// It compares in two circles. All ranks with the same program are compared over whole steps. The group that a
/// rank meets most often is also compared within a step, which is quicker, and under tensor parallelism more
/// exact, as its ranks work on the same samples. A role that is slow as a whole, as a
/// pipeline stage on one GPU can be, is compared with what it used to need beside the other roles.
class Stragglers {
 public:
  Stragglers(const JobView& view, const Laps& laps, const DetectorSettings& settings, SuspectLog& log);

  void observe(const Report& report);
  /// Once a tick, with the window that has just ended if there is one.
  void compare_groups(const std::optional<Window>& window, Duration now);
  /// After each lap has been added.
  void compare_roles();
  void forget_laps();

  /// One for each slow rank. Their cost is what the step would save if they were as quick as their peers.
  Findings find(Duration now);

  bool has_suspects() const { return !suspects().empty(); }

 private:
  /// One way of choosing each rank's peers. The vectors are by rank.
  struct Circles {
    Circles(int ranks, const ExcessTests::Options& options);

    ExcessTests tests;
    std::vector<const Ranks*> peers;  ///< null if it has none
    std::vector<float> excesses;      ///< in the last window
    Recent<8> swings;                 ///< by lap: how much the usual rank's share has changed

    double swing() const { return swings.size() > 0 ? swings.median() : 0; }
  };

  /// What is remembered of a rank.
  struct History {
    float excess = 0;  ///< in its role, over the last laps
    bool is_confirmed = false;
    Duration measured_since{};  ///< on its clock: the start of its last effort in its group
  };

  Ranks suspects() const;
  std::vector<Ranks> suspects_by_excess() const;
  void choose_groups();
  static void compare(const Ranks& peers, const std::vector<Effort>& efforts, Circles& circles);
  void observe(Circles& circles, const Window& window);
  void measure_swing(Circles& circles) const;
  void compare_stages(const Lap& lap);
  std::optional<double> cost_of(const Findings& findings);
  bool is_slow_in_two_steps(Rank rank, const Circles& circles) const;
  const Circles* circles_that_raised(Rank rank) const;
  Component component_of(Rank rank, Duration onset, double factor) const;
  std::string pattern_of(const Ranks& suspects) const;
  Finding finding_on(Rank rank, const ExcessTests::Subject& subject, double factor, std::string_view reference,
                     const std::string& pattern) const;

  const JobView& view_;
  const Laps& laps_;
  SuspectLog& log_;
  double least_excess_;
  std::vector<int> group_of_;     ///< by rank: the communicator that it is compared in, or -1
  std::map<int, Ranks> members_;  ///< of those, and of the roles
  EffortMeter meter_;
  Circles groups_;
  Circles steady_groups_;  ///< the same, by the lesser of the excesses of two ticks, which no single pause is in
  std::vector<float> earlier_excesses_;
  std::vector<Effort> open_efforts_;  ///< of the ticks of this window together
  Circles roles_;
  ExcessTests stages_;  ///< by role
  std::vector<History> histories_;
  std::optional<double> cost_;
  Duration costed_at_{};  ///< the end of the last lap in that
};

}  // namespace faultline::analyzer
