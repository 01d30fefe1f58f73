#pragma once

#include <deque>

#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/pace_series.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline::analyzer {

/// S1: ranks that need more time of their own than their peers do, or than they used to, for the same work.
/// A communicator's collectives give a quick answer within a step. Step marks add whole stages, and the past.
class Stragglers {
 public:
  Stragglers(const JobView& view, const DetectorSettings& settings);

  void observe(const Report& report);
  Findings find(Duration now);

 private:
  /// What a series' windows cover, which decides what can differ between healthy members.
  enum class Span { kWholeSteps, kSameSamples, kOtherSamples };

  /// What the series of one kind have in common.
  struct Pool {
    std::optional<double> spread;
    std::optional<double> disagreement;
  };

  struct Series {
    const Ranks* ranks;
    std::string kind;  ///< series of one kind have like windows, and pool what they learn
    Span span;
    WindowCutter cutter;
    PaceComparison with_peers;
    std::optional<PaceComparison> with_past;
    std::vector<double> stays;  ///< by member: its recent time inside an op, where probes see no compute
  };

  Series& add_series(const Ranks& ranks, std::string kind, Span span);
  std::map<std::string_view, Pool> pools() const;
  void test(Series& series, const Window& window, const Pool& pool, double least_excess);
  static bool is_waited_for(const Series& series, std::size_t member);
  void drop_waiting_peers(std::map<Rank, Finding>& findings) const;
  void collect(const Series& series, const PaceComparison& comparison, std::string_view reference,
               std::map<Rank, Finding>& findings) const;

  const JobView& view_;
  DetectorSettings settings_;
  std::deque<Series> series_;
  std::vector<Series*> of_communicator_;  ///< null where members do different work
  std::vector<Series*> of_role_;
  std::map<std::string, PauseRates> pause_rates_;
  bool has_steps_ = false;
};

}  // namespace faultline::analyzer
