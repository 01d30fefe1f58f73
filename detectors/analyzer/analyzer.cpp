// The `faultline` detector. docs/detectors.md explains its rules.
#include <fmt/core.h>

#include "faultline/detectors/analyzer/corruption.hpp"
#include "faultline/detectors/analyzer/endings.hpp"
#include "faultline/detectors/analyzer/hangs.hpp"
#include "faultline/detectors/analyzer/mismatches.hpp"
#include "faultline/detectors/analyzer/slowness.hpp"
#include "faultline/detectors/analyzer/thresholds.hpp"
#include "faultline/detectors/detector.hpp"
#include "faultline/detectors/view/symptoms.hpp"
#include "faultline/detectors/view/waits.hpp"

namespace faultline {
namespace analyzer {
namespace {

class Analyzer final : public Detector {
 public:
  Analyzer(const Manifest& manifest, const DetectorSettings& settings)
      : settled_after_(kSettledPeriods * manifest.period),
        hang_after_(std::max(settings.hang_after, settled_after_)),
        view_(manifest),
        mismatches_(view_),
        wrong_results_(view_, settled_after_),
        windows_(view_, settings.window),
        slowness_(view_, settings, log_) {}

  void receive(const Report& report, Duration now) override {
    mismatches_.observe(report, now);
    slowness_.observe(report, now);
    wrong_results_.observe(report, now);
    view_.update(report, now);
  }

  void tick(Duration now) override {
    const Findings& corruptions = wrong_results_.find(now);
    Findings findings = view_.totals().aborted_at ? find_in_aborted_job(now) : (hangs_ = find_in_live_job(now));
    windows_.advance(!findings.empty(), now);
    append(findings, slowness_.find(windows_, now));
    append(findings, corruptions);
    for (Finding& finding : findings)
      finding.evidence += describe_symptoms(view_, finding.ranks, is_slowness(finding.fault_class));
    merger_.update(findings, now);
    view_.end_tick();
  }

  bool follow_manifest() override {
    view_.follow_manifest();
    mismatches_.follow_manifest();
    slowness_.follow_manifest();
    return true;
  }

  const std::vector<Diagnosis>& diagnoses() const override { return merger_.diagnoses(); }
  Insights insights() const override { return {slowness_.imbalances(), log_.all()}; }

 private:
  /// A job that calls all the time has hung when it stops for some seconds. A `hang_after` that the user has
  /// changed is kept to.
  HangWaits hang_waits() const {
    const std::optional<Windows::Pauses> pauses = windows_.longest_pauses();
    if (hang_after_ != kDefaultHangAfter || !pauses) return {hang_after_, hang_after_, hang_after_};
    const auto wait_after = [&](Duration pause) {
      return std::max({kLeastHang, kPausesInAHang * pause, 2 * settled_after_});
    };
    return {wait_after(pauses->without_call), wait_after(pauses->idle),
            std::max(wait_after(pauses->idle), hang_after_)};
  }

  void note_suspects(const Findings& hangs, const WaitGraph& graph, Duration now) {
    for (const Finding& hang : hangs) {
      if (hang.ranks.empty()) continue;
      log_.note({hang.ranks, "who waits for whom", true, "the waits end here", now});
      const Ranks victims = graph.held_up_by(hang.ranks);
      const auto why = "stuck too, but waiting for " + describe_ranks(hang.ranks) + ", directly or through others";
      if (!victims.empty()) log_.note({victims, "who waits for whom", false, why, now});
    }
  }

  Findings find_in_live_job(Duration now) {
    const Ranks stuck = stuck_ranks(now);
    WaitGraph graph = waits_of(view_, stuck);
    Findings findings = mismatches_.find(graph, hang_after_, now);
    add_waits_for_messages(view_, stuck, graph);
    append(findings, find_hangs(view_, stuck, graph, findings, hang_waits(), now));
    if (findings.empty() && is_all_hung(stuck)) findings.push_back(unexplained_hang(graph));
    note_suspects(findings, graph, now);
    return findings;
  }

  /// A hang that has led to the abort stays its cause. Calls that differ can abort a job before any tick.
  Findings find_in_aborted_job(Duration now) {
    Findings known = mismatches_.find(WaitGraph(view_.ranks()), settled_after_, now);
    std::ranges::copy_if(hangs_, std::back_inserter(known),
                         [](const Finding& hang) { return hang.fault_class != FaultClass::kH2; });
    append(known, wrong_results_.recent());
    return find_cause_of_abort(view_, known, settled_after_, now);
  }

  /// Ranks whose last report has stood for a while, and for longer than it is old. A lost report does not end
  /// that.
  Ranks stuck_ranks(Duration now) const {
    return those_of(view_.all(), [&](Rank rank) {
      const Duration silence = view_.silent_for(rank, now);
      return view_.still_for(rank) >= settled_after_ + 2 * silence && silence < hang_after_;
    });
  }

  bool is_all_hung(const Ranks& stuck) const {
    const auto is_working = [](const Report& report) { return report.phase != Phase::kFinished; };
    return !stuck.empty() && stuck.size() == view_.ranks_where(is_working).size() &&
           std::ranges::any_of(stuck, [&](Rank rank) { return blocking_op(view_.report(rank)) != nullptr; }) &&
           std::ranges::all_of(stuck, [&](Rank rank) { return view_.still_for(rank) >= 2 * hang_after_; });
  }

  /// The NCCL plugin sees nothing inside an NVLink domain, but it does show which group the others wait for.
  Finding unexplained_hang(const WaitGraph& graph) const {
    const Ranks origins = graph.origins();
    const CommunicatorReport* op = origins.empty() ? nullptr : blocking_op(view_.report(origins.front()));
    const std::string clue = op == nullptr
                                 ? "take stack traces on all ranks"
                                 : fmt::format("all wait for the {} in {}, so check those GPUs and their links",
                                               to_string(op->current.signature), view_.describe_group(op->id));
    return finding_of(
        {.what = fmt::format("no rank has got anything done for {}, and the telemetry shows no single origin; {}",
                             approximately(2 * hang_after_), clue)},
        {});
  }

  Duration settled_after_;
  Duration hang_after_;
  JobView view_;
  Mismatches mismatches_;
  WrongResults wrong_results_;
  Windows windows_;
  SuspectLog log_;
  Slowness slowness_;
  Findings hangs_;  ///< at the last tick before any rank aborted
  FindingMerger merger_;
};

}  // namespace
}  // namespace analyzer

DetectorKind faultline_detector() {
  return {.name = "faultline",
          .defaults = {.hang_after = analyzer::kDefaultHangAfter,
                       .window = 2s,
                       .slow_compute = 1.055,
                       .slow_link = 1.3,
                       .deviations = 7},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<analyzer::Analyzer>(manifest, settings);
          },
          .meaning = "ours: names the rank, class and component of all seven classes"};
}

}  // namespace faultline
