// The errors against published runs are about log-normal. They grow with the time in calls, and where few runs or
// none were like the job. results/training.md says how often the range holds.
#include "faultline/runner/estimate/step_range.hpp"

#include <cmath>

#include "faultline/workloads/layer_time.hpp"

namespace faultline {
namespace {

// Four fifths of a normal distribution lie within so many deviations.
constexpr double kDeviations = 1.282;

// The error of time in calls: against that of compute, and by itself where compute is known.
constexpr double kWideningByCalls = 1.5;
constexpr double kErrorOfCalls = 0.3;
constexpr double kErrorOfCalibratedCalls = 0.1;

// Assumed: a twin's work keeps its recorded time, on whatever GPUs and hosts.
constexpr double kErrorOfTwin = 0.1;

// What each of these adds to the error's square, in squares of a plain job's.
constexpr double kOfExperts = 3;
constexpr double kOfNarrowPrecision = 0.5;
constexpr double kOfLittleKnownGpu = 1.5;
constexpr double kOfFourfoldSize = 0.5;

// Nine in ten of the runs had no more.
constexpr double kKnownRanks = 1024;
constexpr double kKnownSequence = 8192;

double widening_of(const Training& training, const Cluster& cluster) {
  const auto is_well_known = [](const Pool& pool) {
    return pool.gpu.preset.starts_with("a100") || pool.gpu.preset == "h100";
  };
  const auto beyond = [](double value, double known) { return std::max(std::log2(value / known) / 2, 0.0); };
  return std::sqrt(1 + (training.model.experts > 1 ? kOfExperts : 0) +
                   (bytes_of(training.precision) < 2 ? kOfNarrowPrecision : 0) +
                   (std::ranges::all_of(cluster.pools, is_well_known) ? 0 : kOfLittleKnownGpu) +
                   kOfFourfoldSize *
                       (beyond(cluster.ranks(), kKnownRanks) + beyond(training.sequence_length, kKnownSequence)));
}

}  // namespace

double step_margin(const Scenario& scenario, double in_calls) {
  const std::optional<Training>& training = scenario.workload.training;
  const double error =
      training
          ? training->framework.error * (widening_of(*training, scenario.cluster) + kWideningByCalls * in_calls)
          : in_calls * (scenario.cluster.nic.is_calibrated() ? kErrorOfCalibratedCalls : kErrorOfCalls);
  return std::exp(kDeviations * std::hypot(error, scenario.workload.traced ? kErrorOfTwin : 0));
}

}  // namespace faultline
