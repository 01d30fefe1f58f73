#include "faultline/runner/estimate/calibrate.hpp"

#include <utility>

#include <fmt/core.h>

#include "faultline/config/load.hpp"
#include "faultline/config/rewrite.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/core/files.hpp"
#include "faultline/core/statistics.hpp"
#include "faultline/runner/estimate/cluster_health.hpp"
#include "faultline/sim/calibration/log_lines.hpp"
#include "faultline/sim/collective.hpp"

namespace faultline {
namespace {

// With NCCL_DEBUG=INFO, thousands of ranks print this much.
constexpr Bytes kLargestLog{512 << 20};

// A model that stays this far off was probably told the wrong hardware.
constexpr double kPoorFit = 0.25;

sim::NcclLog read_log(const std::string& argument, const Cluster& cluster) {
  sim::LogHints hints{.gpus_per_node = cluster.gpus_per_node};
  std::string path = argument;
  std::error_code ignored;
  if (const std::size_t at = argument.rfind('@');
      at != std::string::npos && !std::filesystem::exists(argument, ignored)) {
    const std::string shape = lower_case(argument.substr(at + 1));
    const std::size_t x = shape.find('x');
    const bool is_whole = x != std::string::npos && shape.find_first_not_of("0123456789x") == std::string::npos;
    const double nodes = is_whole ? sim::number_in(shape.substr(0, x)).value_or(0) : 0;
    const double gpus = is_whole ? sim::number_in(shape.substr(x + 1)).value_or(0) : 0;
    if (nodes * gpus < 2 || nodes * gpus > kMostRanks)
      throw InputError(fmt::format("{}: after the @, write nodes and GPUs in each, as in 4x8, for 2 to {} ranks",
                                   argument, kMostRanks));
    hints.shape = {static_cast<int>(nodes), static_cast<int>(gpus)};
    path.erase(at);
  }
  return sim::read_nccl_log(read_file(path, kLargestLog), path, hints);
}

std::vector<Duration> model_times(const Platform& platform, const sim::NcclRun& run) {
  const Cluster cluster = sim::cluster_of_run(platform.cluster, run);
  std::vector<Duration> times;
  times.reserve(run.rows.size());
  for (const sim::NcclRun::Row& row : run.rows)
    times.push_back(
        sim::time_collective(cluster, platform.communicator, sim::signature_of(run.op, row.size)).time);
  return times;
}

std::string with_fit(const std::string& text, Node document, const Cluster& cluster,
                     const std::vector<sim::FittedValue>& values) {
  const bool has_pools = static_cast<bool>(Field(document)["cluster"]["pools"]);
  const std::string pool = has_pools ? "cluster.pools.0." : "cluster.";
  const Field section = Field(document)["cluster"];
  bool has_gpu_map = (has_pools ? section["pools"].entries().front() : section)["gpu"].is_map();
  for (const sim::FittedValue& value : values) {
    const bool is_of_gpu = value.key.starts_with("gpu.");
    if (is_of_gpu && !std::exchange(has_gpu_map, true))
      apply_override(document, fmt::format("{}gpu={{preset: {}}}", pool, cluster.pools.front().gpu.preset));
    apply_override(document, fmt::format("{}{}={}", is_of_gpu ? pool : "cluster.", value.key, value.after));
  }
  return rewrite_section(text, document, "cluster");
}

}  // namespace

Calibration calibrate(const std::string& path, const std::vector<std::string>& overrides,
                      const std::vector<std::string>& logs) {
  const std::string text = scenario_text(path);
  const Platform before = parse_platform(text, path, overrides);
  if (before.cluster.pools.size() > 1)
    throw InputError(path +
                     ": a log of nccl-tests is of one kind of GPU; calibrate each pool in a file of its own");

  Calibration calibration;
  std::vector<sim::NcclRun> runs;
  for (const std::string& argument : logs) {
    const sim::NcclLog log = read_log(argument, before.cluster);
    runs.insert(runs.end(), log.runs.begin(), log.runs.end());
    calibration.warnings.insert(calibration.warnings.end(), log.warnings.begin(), log.warnings.end());
  }
  for (const sim::NcclRun& run : runs) {
    if (run.gpus_per_node <= before.cluster.gpus_per_node) continue;
    throw InputError(fmt::format(
        "{}: this ran on {} GPUs a node, but {} has {}; correct gpus_per_node, or give the log as LOG@NODESxGPUS",
        run.source, run.gpus_per_node, path, before.cluster.gpus_per_node));
  }
  const std::string& preset = before.cluster.pools.front().gpu.preset;
  const auto foreign = std::ranges::find_if(runs, [&](const sim::NcclRun& run) {
    return !run.device.empty() && run.device.find(preset.substr(0, preset.find('-'))) == std::string::npos;
  });
  if (foreign != runs.end())
    calibration.warnings.push_back(fmt::format("{}: its device list does not name the {} of {}; check cluster.gpu",
                                               foreign->source, preset, path));
  calibration.values = sim::fit_cluster(before.cluster, before.communicator, runs);
  calibration.scenario = with_fit(text, parse_document(text, path, overrides), before.cluster, calibration.values);

  // Read back, so that the error shown is that of the file as written.
  const Platform after = parse_platform(calibration.scenario, path);
  for (const sim::NcclRun& run : runs)
    calibration.runs.push_back({run, model_times(before, run), model_times(after, run)});
  std::ranges::move(signs_of_sickness(before.cluster, after.cluster, runs),
                    std::back_inserter(calibration.warnings));
  if (errors_of(calibration.runs, &Calibration::Run::after).median > kPoorFit)
    calibration.warnings.push_back("the fit is poor; check the gpu, nic and nvlink_domain in " + path +
                                   ", and that all logs are of that cluster");
  return calibration;
}

FitErrors errors_of(std::span<const Calibration::Run> runs, std::vector<Duration> Calibration::Run::*model) {
  std::vector<double> errors;
  for (const Calibration::Run& run : runs) {
    for (std::size_t i = 0; i < run.measured.rows.size(); ++i)
      errors.push_back(std::abs(ratio((run.*model)[i], run.measured.rows[i].time) - 1));
  }
  return {median(errors), std::ranges::max(errors)};
}

}  // namespace faultline
