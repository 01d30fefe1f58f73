#include "faultline/detectors/analyzer/slowness.hpp"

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
    const Findings links = links_.find(now);
    Findings findings = stragglers_->find(now);
    std::erase_if(findings, [&](const Finding& straggler) { return may_be_due_to(links, straggler); });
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
