#pragma once

#include <memory>

#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/suspect_log.hpp"
#include "faultline/detectors/analyzer/windows.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline::analyzer {

/// S1 and S2 together, by the tests that suit what the manifest says the probe measures.
class Slowness {
 public:
  static std::unique_ptr<Slowness> make(const JobView& view, const DetectorSettings& settings, SuspectLog& log);
  virtual ~Slowness() = default;

  /// Before the view is updated with that report.
  virtual void observe(const Report& report, Duration now) = 0;
  virtual Findings find(const Windows& windows, Duration now) = 0;
  virtual void follow_manifest() {}
  virtual std::vector<Imbalance> imbalances() const { return {}; }
};

}  // namespace faultline::analyzer
