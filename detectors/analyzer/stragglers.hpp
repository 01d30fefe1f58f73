#pragma once

#include <vector>

#include "faultline/detectors/analyzer/efforts.hpp"
#include "faultline/detectors/analyzer/excess_tests.hpp"
#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/imbalances.hpp"
#include "faultline/detectors/analyzer/lateness.hpp"
#include "faultline/detectors/analyzer/suspect_log.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline::analyzer {

/// S1: ranks that need more time of their own than their peers do, or than they used to, for the same work.
class Stragglers {
 public:
  Stragglers(const JobView& view, const DetectorSettings& settings, SuspectLog& log);

  /// `links` are the slow links that are known.
  Findings find(const Windows& windows, const Findings& links, Duration now);

  std::vector<Imbalance> imbalances() const { return imbalances_.list(); }

 private:
  /// Whom a rank is compared with: the group that it meets most often, all ranks of its role, or its own past.
  /// The first is that group too, op by op.
  enum class Reference { kOps, kGroup, kRole, kPast };

  struct Comparison {
    Reference reference;
    float Effort::*measure;
    bool needs_whole_steps;
    ExcessTests tests;
  };

  bool sees_compute() const { return view_.report(0).gpu_time.has_value(); }
  bool is_inferred(const Comparison& each) const { return !sees_compute() && each.reference != Reference::kOps; }
  bool applies(const Comparison& comparison) const;
  std::vector<int> busiest_groups() const;
  void compare(const std::vector<Effort>& efforts, const Window& window, bool is_of_steps);
  void compare_among(const Ranks& peers, const Comparison& comparison, const std::vector<Effort>& efforts,
                     std::vector<float>& excesses) const;
  void compare_with_past(const Comparison& comparison, const std::vector<Effort>& efforts,
                         std::vector<float>& excesses) const;
  std::string name_of_test(const Comparison& comparison) const;
  bool may_be_echo(const Finding& finding, const Comparison& comparison, const Findings& others) const;
  Finding finding_on(Rank rank, const Comparison& comparison) const;

  const JobView& view_;
  SuspectLog& log_;
  std::vector<int> groups_;
  Lateness lateness_;
  EffortMeter brief_meter_;
  EffortMeter step_meter_;
  std::vector<Comparison> comparisons_;  ///< the surest first
  ExcessTests all_hosts_;                ///< one subject: the usual rank's time on its host
  Imbalances imbalances_;
  Ranks reported_;  ///< at the last tick
  bool has_overlapped_ops_ = false;
};

}  // namespace faultline::analyzer
