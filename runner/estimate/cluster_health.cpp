#include "faultline/runner/estimate/cluster_health.hpp"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

namespace faultline {
namespace {

// Sound clusters reach more than this of their NICs' line rate, and of their presets' NVLink rate.
constexpr double kLeastSoundShare = 0.6;
constexpr double kOddSlowdown = 1.25;
constexpr std::size_t kMostNamed = 8;

/// The runs made one test on different nodes.
void name_odd_runs(std::vector<const sim::NcclRun*> runs, std::vector<std::string>& warnings) {
  const auto time_of = [](const sim::NcclRun* run) { return run->rows.back().time; };
  std::ranges::stable_sort(runs, std::greater{}, time_of);
  // A bad node spoils every pair that it is in, so the norm is taken among the faster runs.
  const Duration usual = time_of(runs[runs.size() * 3 / 4]);
  std::vector<std::string> odd;
  std::map<std::string, int> odd_runs_with;
  std::map<std::string, int> sound_runs_with;
  for (const sim::NcclRun* run : runs) {
    const bool is_odd = ratio(time_of(run), usual) > kOddSlowdown;
    for (const std::string& host : run->hosts) ++(is_odd ? odd_runs_with : sound_runs_with)[host];
    if (is_odd && odd.size() < kMostNamed)
      odd.push_back(
          fmt::format("{} ({:.1f} times)",
                      run->hosts.empty() ? run->source : fmt::format("{}", fmt::join(run->hosts, " with ")),
                      ratio(time_of(run), usual)));
  }
  if (odd.empty()) return;
  std::vector<std::string> suspects;
  for (const auto& [host, count] : odd_runs_with) {
    if (!sound_runs_with.contains(host)) suspects.push_back(host);
  }
  warnings.push_back(
      fmt::format("some runs of {} are slower than the same test elsewhere: {}; {}", name_of(runs.front()->op),
                  fmt::join(odd, ", "),
                  suspects.empty() ? "check their links"
                                   : fmt::format("check {}, which no sound run has", fmt::join(suspects, ", "))));
}

}  // namespace

std::vector<std::string> signs_of_sickness(const Cluster& described, const Cluster& fitted,
                                           const std::vector<sim::NcclRun>& runs) {
  std::vector<std::string> warnings;
  if (fitted.nic.efficiency < kLeastSoundShare)
    warnings.push_back(fmt::format(
        "the NICs reach only {:.0f}% of their line rate, so the cluster may be sick; check GPUDirect RDMA, PCIe "
        "widths and cables, or correct cluster.nic",
        100 * fitted.nic.efficiency));
  const auto port_of = [](const Cluster& cluster) {
    return cluster.pools.front().gpu.nvlink_bandwidth.bytes_per_second;
  };
  if (const double share = port_of(fitted) / port_of(described); share < kLeastSoundShare)
    warnings.push_back(fmt::format(
        "NVLink reaches only {:.0f}% of its usual rate, so the cluster may be sick; check that all links are up, "
        "or correct cluster.gpu",
        100 * share));

  std::map<std::tuple<Op, int, int, std::uint64_t>, std::vector<const sim::NcclRun*>> by_test;
  for (const sim::NcclRun& run : runs)
    by_test[{run.op, run.nodes, run.gpus_per_node, run.rows.back().size.count}].push_back(&run);
  for (const auto& [test, same] : by_test) name_odd_runs(same, warnings);
  return warnings;
}

}  // namespace faultline
