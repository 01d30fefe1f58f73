#include "faultline/runner/estimate.hpp"

#include <fmt/core.h>

#include "faultline/config/load.hpp"
#include "faultline/config/rewrite.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/core/files.hpp"
#include "faultline/sim/simulate.hpp"
#include "faultline/workloads/layer_time.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline {
namespace {

// The more calls a step has, the less its time varies. So the steps are as many as hold this many calls.
constexpr double kTimedCalls = 1e6;
constexpr double kMostSteps = 6;

// Software does not explain a factor beyond the first, and the second is refused.
constexpr double kPlausibleSpeedFactor = 1.6;
constexpr double kLargestSpeedFactor = 10;

std::uint64_t steps_to_time(const Job& job, const Workload& workload) {
  double calls = 1;
  for (const Instruction& instruction : job.programs.front()) {
    const auto* stretch = std::get_if<Stretch>(&instruction);
    calls += job.rank_count() * (stretch != nullptr ? stretch->count : 0.5);
  }
  // Among few ranks a pause is rare, and a median of three leaves it out.
  const double fewest = workload.noise.gc_pause && job.rank_count() < 256 ? 3 : 1;
  return std::max<std::uint64_t>(std::llround(std::clamp(kTimedCalls / calls, fewest, kMostSteps)),
                                 workload.traced ? workload.traced->trace->steps.size() + 1 : 0);
}

std::map<std::string, Duration> breakdown_of(const sim::TimedSteps& steps) {
  const double share = ratio(steps.median.value(), steps.log.back().end);
  std::map<std::string, Duration> parts = steps.account.waits;
  parts["compute"] = steps.account.own;
  Duration rest = *steps.median;
  for (auto& [name, time] : parts) rest -= time = scaled(time, share);
  parts["bubble"] = std::max(rest, Duration{});
  return parts;
}

std::string with_speed(const std::string& text, Node document, const Framework& framework, double speed) {
  if (!Field(document)["workload"]["framework"].is_map())
    apply_override(document, fmt::format("workload.framework={{preset: {}}}", framework.name));
  apply_override(document, fmt::format("workload.framework.speed={:.4f}", speed));
  return rewrite_section(text, document, "workload");
}

}  // namespace

JobEstimate estimate_job(const Scenario& scenario) {
  if (!scenario.workload.is_described())
    throw InputError("this workload is only a command, whose step cannot be known; give it a model or a step");
  Workload workload = scenario.workload;
  workload.checkpoint.reset();
  const DescribedJob job(scenario.cluster, workload, scenario.communicator, scenario.seed);
  Timeline no_faults({}, scenario.cluster);
  const sim::TimedSteps steps = sim::simulate_steps(job.job(), no_faults, steps_to_time(job.job(), workload));
  return {steps.median.value(),
          breakdown_of(steps),
          scenario.name,
          scenario.cluster.ranks(),
          throughput_of(job, *steps.median),
          job.memory(),
          job.warnings()};
}

StepCalibration calibrate_step(const std::string& path, const std::vector<std::string>& overrides,
                               Duration measured) {
  const std::string text = read_file(path, kLargestScenario);
  Scenario scenario = parse_scenario(text, path, overrides);
  if (!scenario.workload.training)
    throw InputError(path + ": --step-time fits the software of a model's job; give the workload a model");
  Framework& framework = scenario.workload.training->framework;
  const auto step_at = [&](double speed) {
    framework.speed = speed;
    return estimate_job(scenario).step;
  };
  const JobEstimate before = estimate_job(scenario);
  StepCalibration calibration{.measured = measured, .before = before.step, .warnings = before.warnings};

  // A step is close to linear in the time that compute takes, so false position needs few rounds.
  std::pair fast(1 / kLargestSpeedFactor, step_at(kLargestSpeedFactor));
  std::pair slow(kLargestSpeedFactor, step_at(1 / kLargestSpeedFactor));
  if (measured < fast.second || measured > slow.second)
    throw InputError(fmt::format(
        "the job in {} has a step of {}, and no software makes that {}; check its batch, sequence_length, "
        "precision and network",
        path, approximately(before.step), approximately(measured)));
  for (int round = 0; round < 40 && std::abs(ratio(calibration.after, measured) - 1) > 2e-4; ++round) {
    const double slowness =
        std::lerp(fast.first, slow.first, ratio(measured - fast.second, slow.second - fast.second));
    calibration.speed = 1 / slowness;
    calibration.after = step_at(calibration.speed);
    (calibration.after < measured ? fast : slow) = {slowness, calibration.after};
  }
  // The MFU counts against the peak in 16 bits.
  const double share_of_peak = before.throughput.value().mfu * ratio(before.step, measured) *
                               bytes_of(scenario.workload.training->precision) / 2;
  if (share_of_peak > 1)
    throw InputError(fmt::format(
        "a step of {} would need {:.0f}% of the GPUs' peak; check the batch, sequence_length and precision in {}",
        approximately(measured), 100 * share_of_peak, path));
  if (std::max(calibration.speed, 1 / calibration.speed) > kPlausibleSpeedFactor)
    calibration.warnings.push_back(
        fmt::format("software seldom explains a speed of {:.2f}; check the batch, precision, recompute and "
                    "network, or look for a straggler",
                    calibration.speed));
  calibration.scenario = with_speed(text, parse_document(text, path, overrides), framework, calibration.speed);
  return calibration;
}

}  // namespace faultline
