#pragma once

#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/statistics.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline::analyzer {

/// S1 in a job that computes on CPUs. There own time is exact, but it rises and falls with the machine's load, on
/// all ranks together. So each rank's own time for a step is taken relative to the other ranks' in the same
/// window, and that ratio is compared with its own past. This needs no two ranks to do the same work.
class CpuStragglers {
 public:
  CpuStragglers(const JobView& view, const DetectorSettings& settings);

  void observe(const Report& report);
  Findings find(Duration now);

 private:
  /// Times and ratios are logarithms.
  struct Pace {
    std::optional<Milestone> start;  ///< of the open window
    std::optional<Milestone> latest;
    Recent<16> usual_times;
    Recent<16> usual_ratios;
    std::optional<double> last_ratio;
    Recent<8> excesses;
    int slow_windows = 0;  ///< in a row
    int normal_windows = 0;
    Duration slow_since{};
    std::optional<Finding> finding;
  };

  /// One rank in one window.
  struct Effort {
    Rank rank = 0;
    double time = 0;                       ///< own time for a step
    double share = 0;                      ///< of the window that was its own; not a logarithm
    double ratio = 0;                      ///< to all other ranks
    std::optional<double> ratio_to_peers;  ///< to those that run the same program
  };

  Ranks ranks_in_window() const;
  std::vector<Effort> cut_window(const Ranks& ranks);
  void judge(const Effort& effort, double threshold);

  const JobView& view_;
  DetectorSettings settings_;
  std::vector<Pace> paces_;
  Recent<16> changes_;  ///< by window: how far a typical rank's ratio moved
  Duration window_began_at_{};
};

}  // namespace faultline::analyzer
