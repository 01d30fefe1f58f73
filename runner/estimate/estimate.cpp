#include "faultline/runner/estimate/estimate.hpp"

#include "faultline/runner/estimate/step_range.hpp"
#include "faultline/sim/simulate.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline {
namespace {

constexpr std::uint64_t kSeed = 1;

// The more calls a step has, the less its time varies. So the steps are as many as hold this many calls.
constexpr double kTimedCalls = 1e6;
constexpr double kMostSteps = 6;
// Some noise is rare and large, and its mean needs more.
constexpr double kMostUnevenSteps = 1000;

std::uint64_t steps_to_time(const Job& job, const Workload& workload) {
  // A cohort's instruction costs as much as this many of its ranks.
  constexpr double kOverheadInRanks = 30;
  double calls = 1;
  for (const Instruction& instruction : job.programs.front()) {
    const auto* stretch = std::get_if<Stretch>(&instruction);
    calls += (job.rank_count() + kOverheadInRanks) * (stretch != nullptr ? stretch->count : 0.5);
  }
  const NoiseSettings& noise = workload.noise;
  const bool is_uneven = noise.gc_pause || noise.network + noise.sequence_imbalance + noise.expert_imbalance > 0;
  const double steps = is_uneven ? std::clamp(4 * kTimedCalls / calls, 1.0, kMostUnevenSteps)
                                 : std::clamp(kTimedCalls / calls, 1.0, kMostSteps);
  return std::max<std::uint64_t>(std::llround(steps), workload.traced ? workload.traced->trace->steps.size() : 0);
}

std::map<std::string, Duration> breakdown_of(const sim::TimedSteps& steps) {
  const auto count = std::ssize(steps.log);
  std::map<std::string, Duration> parts = steps.account.waits;
  parts["compute"] = steps.account.own;
  Duration rest = steps.log.back().end / count;
  for (auto& [name, time] : parts) rest -= time /= count;
  parts["bubble"] = std::max(rest, Duration{});
  return parts;
}

}  // namespace

JobEstimate estimate_job(const Scenario& scenario) {
  if (!scenario.workload.is_described())
    throw InputError("this workload is only a command, whose step cannot be known; give it a model or a step");
  Workload workload = scenario.workload;
  workload.checkpoint.reset();
  const std::optional<LoneWork> lone_work = std::exchange(workload.noise.lone_work, {});
  const DescribedJob job(scenario.cluster, workload, scenario.communicator, kSeed);
  Timeline no_faults({}, scenario.cluster);
  const sim::TimedSteps steps = sim::simulate_steps(job.job(), no_faults, steps_to_time(job.job(), workload));
  JobEstimate estimate{.step = steps.log.back().end / std::ssize(steps.log),
                       .breakdown = breakdown_of(steps),
                       .scenario = scenario.name,
                       .ranks = scenario.cluster.ranks(),
                       .memory = job.memory(),
                       .warnings = job.warnings()};
  if (workload.training) estimate.framework = workload.training->framework.name;
  if (lone_work) {
    const Duration share = scaled(estimate.breakdown["compute"], (lone_work->factor - 1) / lone_work->every);
    estimate.breakdown["bubble"] += share;
    estimate.step += share;
  }
  estimate.throughput = throughput_of(job, estimate.step);
  const double busy = ratio(estimate.breakdown["compute"] + estimate.breakdown["bubble"], estimate.step);
  const double margin = step_margin(scenario, std::max(1 - busy, 0.0));
  estimate.range = {scaled(estimate.step, 1 / margin), scaled(estimate.step, margin)};
  return estimate;
}

}  // namespace faultline
