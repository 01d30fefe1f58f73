#include "faultline/detectors/analyzer/slowness.hpp"

#include <fmt/core.h>

#include "faultline/detectors/analyzer/cpu_stragglers.hpp"
#include "faultline/detectors/analyzer/slow_links.hpp"
#include "faultline/detectors/analyzer/slow_sockets.hpp"
#include "faultline/detectors/analyzer/stragglers.hpp"

namespace faultline::analyzer {
namespace {

/// A slow link keeps ops open for longer on some ranks than on others, which a probe that sees no compute takes
/// for a difference in their own time.
bool may_be_due_to(const Findings& slow_links, const Finding& straggler) {
  constexpr double kBeyondDoubt = 1.25;
  return straggler.component == Component::kUnknown && straggler.severity < kBeyondDoubt && !slow_links.empty() &&
         std::ranges::none_of(slow_links, [&](const Finding& link) { return link.ranks == straggler.ranks; });
}

/// Hosts do not all fall behind at once, unless they wait for something that they share.
void blame_storage_if_all_are_late(const JobView& view, Findings& stragglers) {
  const auto is_on_host = [](const Finding& finding) { return finding.component == Component::kHost; };
  std::size_t late = 0;
  for (const Finding& finding : stragglers) late += is_on_host(finding) ? finding.ranks.size() : 0;
  if (view.manifest().hosts.size() < 2 || 4 * late < 3 * view.manifest().ranks.size()) return;
  const Finding first = *std::ranges::find_if(stragglers, is_on_host);
  std::erase_if(stragglers, is_on_host);
  stragglers.push_back(
      {.fault_class = FaultClass::kS1,
       .component = Component::kStorage,
       .since = first.since,
       .severity = first.severity,
       .evidence =
           fmt::format("{} of {} ranks spend more time on their hosts than before, while their GPUs are idle. No "
                       "node is at fault; check the storage and the data loader.",
                       late, view.ranks())});
}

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

class SlownessOnGpus final : public Slowness {
 public:
  SlownessOnGpus(const JobView& view, const DetectorSettings& settings, Duration hang_after)
      : view_(view),
        settings_(settings),
        stragglers_(std::in_place, view, settings),
        links_(view, settings, hang_after) {}

  void observe(const Report& report, Duration now) override {
    stragglers_->observe(report);
    links_.observe(report, now);
  }

  Findings find(Duration now) override {
    Findings links = links_.find(now);
    Findings findings = stragglers_->find(now);
    std::erase_if(findings, [&](const Finding& straggler) { return may_be_due_to(links, straggler); });
    blame_storage_if_all_are_late(view_, findings);
    for (Finding& link : links) blame_pcie_if_narrow(view_, link);
    append(findings, links);
    return findings;
  }

  /// Its series are laid out by communicator and by role.
  void follow_manifest() override { stragglers_.emplace(view_, settings_); }

 private:
  const JobView& view_;
  DetectorSettings settings_;
  std::optional<Stragglers> stragglers_;
  SlowLinks links_;
};

class SlownessOnCpus final : public Slowness {
 public:
  SlownessOnCpus(const JobView& view, const DetectorSettings& settings)
      : stragglers_(view, settings), sockets_(view, settings) {}

  void observe(const Report& report, Duration /*now*/) override {
    stragglers_.observe(report);
    sockets_.observe(report);
  }

  Findings find(Duration now) override {
    Findings findings = stragglers_.find(now);
    append(findings, sockets_.find(now));
    return findings;
  }

 private:
  CpuStragglers stragglers_;
  SlowSockets sockets_;
};

}  // namespace

std::unique_ptr<Slowness> Slowness::make(const JobView& view, const DetectorSettings& settings,
                                         Duration hang_after) {
  if (view.manifest().runs_on_cpus) return std::make_unique<SlownessOnCpus>(view, settings);
  return std::make_unique<SlownessOnGpus>(view, settings, hang_after);
}

}  // namespace faultline::analyzer
