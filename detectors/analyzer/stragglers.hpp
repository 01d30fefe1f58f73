#pragma once

#include <deque>

#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/ledger.hpp"
#include "faultline/detectors/analyzer/pace_series.hpp"

namespace faultline::analyzer {

/// S1: ranks that need more time of their own than their peers do, or than they used to, for the same work.
/// A communicator's collectives give a quick answer within a step. Step marks add whole stages, and the past.
class Stragglers {
 public:
  Stragglers(const JobView& view, Duration shortest_window);

  void observe(const Report& report);
  Findings find(Duration now);

 private:
  struct Series {
    const Ranks* ranks;
    std::string kind;  ///< series of one kind have like windows, and pool what they learn
    WindowCutter cutter;
    PaceComparison with_peers;
    std::optional<PaceComparison> with_past;
  };

  Series& add_series(const Ranks& ranks, std::string kind, Duration shortest_window);
  double least_excess() const;
  void collect(const Series& series, const PaceComparison& comparison, const std::string& reference,
               std::map<Rank, Finding>& findings) const;

  const JobView& view_;
  std::deque<Series> series_;
  std::vector<Series*> of_communicator_;  ///< null where members do different work
  std::vector<Series*> of_role_;
  std::map<std::string, PauseRates> pause_rates_;
};

}  // namespace faultline::analyzer
