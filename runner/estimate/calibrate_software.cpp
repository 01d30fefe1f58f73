// A measured step does not say which figure is off. So each moves by how uncertain it is and by how much of that
// step it decides: a run that waits for its network says little of compute, and leaves that as it was.
#include "faultline/runner/estimate/calibrate_software.hpp"

#include <boost/algorithm/string/split.hpp>
#include <fmt/core.h>

#include "faultline/config/load.hpp"
#include "faultline/config/rewrite.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/core/files.hpp"
#include "faultline/runner/estimate/estimate.hpp"
#include "faultline/sim/calibration/least_squares.hpp"
#include "faultline/workloads/layer_time.hpp"

namespace faultline {
namespace {

// Standard deviations of logarithms: of a figure between one site and another, and of a run about its fitted
// model.
constexpr double kSpreadOfSpeed = 0.04;
constexpr std::array<std::tuple<const char*, Duration Framework::*, double>, 5> kTimes{
    {{"launch_time", &Framework::launch_time, 0.15},
     {"fabric_time", &Framework::fabric_time, 0.6},
     {"tp_latency", &Framework::tp_latency, 0.3},
     {"zero_latency", &Framework::zero_latency, 1},
     {"sync_time", &Framework::sync_time, 1}}};
constexpr double kErrorOfRun = 0.02;
constexpr double kErrorOfOnlyRun = 0.001;
constexpr double kLargeMiss = 0.1;

// What is left of a framework's error for other layouts: with one run, and with very many.
constexpr double kErrorAfterOne = 0.075;
constexpr double kErrorAfterMany = 0.05;

// Software does not explain a factor beyond the first, and the second is refused.
constexpr double kPlausibleFactor = 1.6;
constexpr double kLargestFactor = 10;

/// The unknowns count in those deviations, and the speed's is the first. Its tails are long, so a large difference
/// is laid to it.
Framework moved(Framework framework, const std::vector<double>& point) {
  const auto factor = [](double logarithm) {
    return std::clamp(std::exp(logarithm), 1 / (2 * kLargestFactor), 2 * kLargestFactor);
  };
  framework.speed *= factor(kSpreadOfSpeed * std::sinh(point[0]));
  for (std::size_t place = 1; const auto& [name, time, spread] : kTimes)
    framework.*time = scaled(framework.*time, factor(spread * point[place++]));
  return framework;
}

JobEstimate estimate_with(Scenario scenario, const std::vector<double>& point) {
  Framework& framework = scenario.workload.training.value().framework;
  framework = moved(framework, point);
  return estimate_job(scenario);
}

void check_plausible(const std::string& path, const JobEstimate& estimate, Duration measured) {
  const double factor = ratio(measured, estimate.step);
  if (std::max(factor, 1 / factor) > kLargestFactor)
    throw InputError(fmt::format(
        "the job in {} has a step of {}, and no software makes that {}; check its batch, sequence_length, "
        "precision and network",
        path, approximately(estimate.step), approximately(measured)));
}

/// Other layouts wait less, so it is the compute alone that must stay under the peak.
void check_below_peak(const Scenario& job, const JobEstimate& fitted, Duration measured) {
  // The MFU counts against the peak in 16 bits.
  const double share_of_peak = fitted.throughput.value().mfu * ratio(fitted.step, fitted.breakdown.at("compute")) *
                               bytes_of(job.workload.training.value().precision) / 2;
  if (share_of_peak > 1)
    throw InputError(fmt::format(
        "a step of {} would need {:.0f}% of the GPUs' peak, as the model has the job wait for {} of it; check the "
        "batch, sequence_length and precision, and if the job waits less, its network and framework",
        approximately(measured), 100 * share_of_peak,
        approximately(fitted.step - fitted.breakdown.at("compute"))));
}

void fit_steps(const std::vector<Scenario>& jobs, SoftwareCalibration& result) {
  const double tolerance = jobs.size() == 1 ? kErrorOfOnlyRun : kErrorOfRun;
  const auto residuals = [&](const std::vector<double>& point) {
    std::vector<double> errors = point;
    for (std::size_t run = 0; run < jobs.size(); ++run)
      errors.push_back(std::log(ratio(estimate_with(jobs[run], point).step, result.runs[run].measured)) /
                       tolerance);
    return errors;
  };
  const std::vector<double> point = sim::minimize(residuals, std::vector<double>(1 + kTimes.size()));
  const Framework& before = jobs.front().workload.training.value().framework;
  const Framework after = moved(before, point);
  result.fitted["workload.framework.speed"] = std::round(after.speed * 1e4) / 1e4;
  for (const auto& [name, time, spread] : kTimes) {
    const Duration rounded =
        std::chrono::round<std::chrono::duration<int, std::ratio<1, 10'000'000>>>(after.*time);
    if (rounded != before.*time) result.fitted[fmt::format("workload.framework.{}", name)] = to_string(rounded);
  }
  double squares = 0;
  for (std::size_t run = 0; run < jobs.size(); ++run) {
    SoftwareCalibration::Run& known = result.runs[run];
    const JobEstimate fitted = estimate_with(jobs[run], point);
    check_below_peak(jobs[run], fitted, known.measured);
    known.after = fitted.step;
    const double miss = std::log(ratio(known.after, known.measured));
    squares += miss * miss;
    if (std::abs(miss) > kLargeMiss)
      result.warnings.push_back(fmt::format(
          "no one software explains all of these steps, and {} is fitted as {}; check how the runs differed",
          approximately(known.measured), approximately(known.after)));
  }
  const auto count = static_cast<double>(jobs.size());
  const double error =
      std::hypot(std::lerp(kErrorAfterMany, kErrorAfterOne, 1 / count), std::sqrt(squares / count));
  result.fitted["workload.framework.error"] = fmt::format("{:.1f}%", 100 * std::min(error, 1.0));
  if (std::max(after.speed, 1 / after.speed) > kPlausibleFactor)
    result.warnings.push_back(
        fmt::format("software seldom explains a speed of {:.2f}; check the batch, precision, recompute and "
                    "network, or look for a straggler",
                    after.speed));
}

void fit_peak(Scenario job, Bytes peak, SoftwareCalibration& result) {
  if (std::ranges::all_of(job.cluster.pools, [&](const Pool& pool) { return peak.count > pool.gpu.memory.count; }))
    throw InputError(
        fmt::format("a peak of {} is more than the GPUs have; give that of one GPU", to_string(peak)));
  double& factor = job.workload.training.value().framework.activation_memory;
  const Roles roles = assign_roles(job.workload, job.cluster, Survivors(job.workload, {}));
  const auto reserved_at = [&](double trial) {
    factor = trial;
    return std::ranges::max(memory_of(job.workload, job.cluster, roles), {}, &RoleMemory::share).need.total();
  };
  const auto measured = static_cast<double>(peak.count);
  result.peak = {measured, reserved_at(factor)};
  std::pair bounds(1 / kLargestFactor, kLargestFactor);
  if (measured < reserved_at(bounds.first) || measured > reserved_at(bounds.second))
    throw InputError(fmt::format(
        "this job reserves about {:.0f} GiB, and no change in its activations makes that {:.0f}; check its zero, "
        "gradient_dtype, micro_batch and recompute",
        result.peak->before * 0x1p-30, measured * 0x1p-30));
  while (bounds.second - bounds.first > 1e-4) {
    const double middle = std::midpoint(bounds.first, bounds.second);
    (reserved_at(middle) < measured ? bounds.first : bounds.second) = middle;
  }
  result.peak->after = reserved_at(std::round(bounds.first * 1e4) / 1e4);
  result.fitted["workload.framework.activation_memory"] = factor;
}

}  // namespace

SoftwareCalibration calibrate_software(const std::string& path, const std::vector<std::string>& overrides,
                                       const std::vector<std::string>& steps, std::optional<Bytes> peak) {
  const std::string text = scenario_text(path);
  const Scenario scenario = parse_scenario(text, path, overrides);
  if (!scenario.workload.training)
    throw InputError(
        path + ": --step-time and --peak-memory fit the software of a model's job; give the workload a model");
  const Framework& framework = scenario.workload.training->framework;
  SoftwareCalibration result;
  std::vector<Scenario> jobs;
  for (const std::string& step : steps) {
    const std::size_t at = step.find('@');
    const std::string changes = at == std::string::npos ? "" : step.substr(at + 1);
    std::vector<std::string> settings;
    if (!changes.empty()) boost::split(settings, changes, [](char letter) { return letter == ','; });
    settings.insert(settings.begin(), overrides.begin(), overrides.end());
    const Scenario& job = jobs.emplace_back(parse_scenario(text, path, settings));
    if (!job.workload.training || job.workload.training->framework != framework)
      throw InputError(
          fmt::format("--step-time {}: all runs must be of one framework; calibrate each by itself", step));
    const JobEstimate before = estimate_job(job);
    result.runs.push_back({changes, parse_duration(step.substr(0, at)), before.step});
    check_plausible(path, before, result.runs.back().measured);
    if (jobs.size() == 1 && !peak) result.warnings = before.warnings;
  }
  if (!jobs.empty()) fit_steps(jobs, result);
  if (peak) fit_peak(scenario, *peak, result);

  Node document = parse_document(text, path, overrides);
  if (!Field(document)["workload"]["framework"].is_map())
    apply_override(document, fmt::format("workload.framework={{preset: {}}}", framework.name));
  for (const auto& entry : result.fitted.items())
    apply_override(document, fmt::format("{}={}", entry.key(),
                                         entry.value().is_string() ? entry.value().get<std::string>()
                                                                   : entry.value().dump()));
  result.scenario = rewrite_section(text, document, "workload");
  return result;
}

}  // namespace faultline
