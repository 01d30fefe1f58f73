#include "faultline/detectors/analyzer/slowness.hpp"

#include <fmt/core.h>

#include "faultline/detectors/analyzer/cpu_stragglers.hpp"
#include "faultline/detectors/analyzer/flapping_ports.hpp"
#include "faultline/detectors/analyzer/hangs.hpp"
#include "faultline/detectors/analyzer/slow_links.hpp"
#include "faultline/detectors/analyzer/slow_sockets.hpp"
#include "faultline/detectors/analyzer/stragglers.hpp"

namespace faultline::analyzer {
namespace {

/// A narrow PCIe link slows the NIC behind it, and the GPU's driver shows it.
void blame_pcie_if_narrow(const JobView& view, Finding& link) {
  const Ranks narrow = those_of(link.ranks, [&](Rank rank) { return view.report(rank).pcie_percent < 100; });
  if (link.component != Component::kNic || narrow.empty()) return;
  link.ranks = narrow;
  link.component = Component::kGpu;
  link.is_ambiguous = false;
  link.evidence = fmt::format(
      "Sends through the NIC of {} are slow, and its GPU's PCIe link runs at {}% of its full speed; drain "
      "the node, and reseat the GPU.",
      view.describe(narrow), view.report(narrow.front()).pcie_percent);
}

/// Of a slow link's two ends, the one that also flaps or computes slowly explains both with one bad host.
void settle_by_other_fault(const Findings& others, Finding& link) {
  if (!link.is_ambiguous || link.ranks.size() != 2) return;
  const Ranks slow = those_of(link.ranks, [&](Rank rank) {
    return std::ranges::any_of(
        others, [&](const Finding& each) { return !each.is_ambiguous && contains(each.ranks, rank); });
  });
  if (slow.size() != 1) return;
  link.ranks = slow;
  link.is_ambiguous = false;
}

class SlownessOnGpus final : public Slowness {
 public:
  SlownessOnGpus(const JobView& view, const DetectorSettings& settings, SuspectLog& log)
      : view_(view),
        settings_(settings),
        log_(log),
        stragglers_(std::in_place, view, settings, log),
        links_(view, settings, log),
        ports_(view, std::min(settings.hang_after, kLeastHang)) {}

  void observe(const Report& report, Duration now) override { ports_.observe(report, now); }

  Findings find(const Windows& windows, Duration now) override {
    Findings links = links_.find(windows);
    for (Finding& link : links) blame_pcie_if_narrow(view_, link);
    append(links, ports_.find(now));
    Findings findings = stragglers_->find(windows, links, now);
    // Links first, so that a diagnosis is narrowed to one end before that end's S1 joins it.
    append(links, findings);
    for (Finding& link : links) settle_by_other_fault(links, link);
    return links;
  }

  /// Its past is of other peers.
  void follow_manifest() override { stragglers_.emplace(view_, settings_, log_); }

  std::vector<Imbalance> imbalances() const override { return stragglers_->imbalances(); }

 private:
  const JobView& view_;
  DetectorSettings settings_;
  SuspectLog& log_;
  std::optional<Stragglers> stragglers_;
  SlowLinks links_;
  FlappingPorts ports_;
};

class SlownessOnCpus final : public Slowness {
 public:
  SlownessOnCpus(const JobView& view, const DetectorSettings& settings)
      : stragglers_(view, settings), sockets_(view, settings) {}

  void observe(const Report& report, Duration /*now*/) override {
    stragglers_.observe(report);
    sockets_.observe(report);
  }

  Findings find(const Windows& /*windows*/, Duration now) override {
    Findings findings = stragglers_.find(now);
    append(findings, sockets_.find(now));
    return findings;
  }

 private:
  CpuStragglers stragglers_;
  SlowSockets sockets_;
};

}  // namespace

std::unique_ptr<Slowness> Slowness::make(const JobView& view, const DetectorSettings& settings, SuspectLog& log) {
  if (view.manifest().runs_on_cpus) return std::make_unique<SlownessOnCpus>(view, settings);
  return std::make_unique<SlownessOnGpus>(view, settings, log);
}

}  // namespace faultline::analyzer
