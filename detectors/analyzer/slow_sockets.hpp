#pragma once

#include <map>

#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/sent.hpp"
#include "faultline/detectors/analyzer/statistics.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline::analyzer {

/// S2 in a job on CPUs, whose probe samples how long data waits in its TCP sockets. On a healthy link that can be
/// next to nothing, so a ratio alone would be noise: an edge is slow only if its extra time is also a real share
/// of the wall time.
class SlowSockets {
 public:
  SlowSockets(const JobView& view, const DetectorSettings& settings) : view_(view), settings_(settings) {}

  /// Before the view is updated with that report.
  void observe(const Report& report);
  Findings find(Duration now);

 private:
  /// All connections from one rank to another.
  struct Watched {
    Sent sent;  ///< in the open window
    Recent<16> usual_costs;
    Recent<8> extra_shares;  ///< of each window that had traffic
    bool is_suspect = false;
    bool is_confirmed = false;
    Duration suspect_since{};
  };

  void close_window(Duration length);

  const JobView& view_;
  DetectorSettings settings_;
  std::map<std::pair<Rank, Rank>, Watched> edges_;
  Duration window_began_at_{};
  Ranks reported_;
};

}  // namespace faultline::analyzer
