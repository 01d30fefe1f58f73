#include "faultline/runner/study/assumptions.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/ranges.h>

#include "faultline/support/secrets.hpp"

namespace faultline {
namespace {

void add_causes(const FailureTrace& trace, std::vector<std::string>& warnings) {
  constexpr std::size_t kMostCausesShown = 8;
  std::map<std::string_view, std::vector<std::pair<int, std::string>>> by_kind;
  for (const auto& [text, cause] : trace.causes)
    by_kind[cause.kind != nullptr ? cause.kind->name : ""].emplace_back(
        -cause.failures, text.empty() ? "no cause" : masked(text).substr(0, 60));
  for (auto& [kind, causes] : by_kind) {
    std::ranges::sort(causes);
    std::vector<std::string> shown;
    for (const auto& [count, text] :
         std::span(causes).first(std::min(causes.size(), kind.empty() ? 5 * kMostCausesShown : kMostCausesShown)))
      shown.push_back(fmt::format("'{}' ({})", text, -count));
    if (causes.size() > shown.size()) shown.push_back(fmt::format("{} more", causes.size() - shown.size()));
    warnings.push_back(
        kind.empty()
            ? fmt::format(
                  "causes that are not understood, and taken for a crash: {}; study.failures.causes changes that",
                  fmt::join(shown, ", "))
            : fmt::format("causes that are read as {}: {}", kind, fmt::join(shown, ", ")));
  }
}

std::string assumption_on_false_alarms(const Rehearsed& rehearsed) {
  const std::string rate =
      rehearsed.false_alarms > 0
          ? fmt::format("False alarms drain a sound node {:.3g} times in 1,000 node-days", rehearsed.false_alarms)
          : "No false alarm drains a node";
  if (!rehearsed.health) return rate + '.';
  const auto& [length, alarms, drains] = *rehearsed.health;
  return fmt::format(
      "{}. In {} without a fault the detector raised {} alarms, and {} called for a drain.{}", rate,
      approximately(length), alarms, drains,
      rehearsed.false_alarms > 0
          ? ""
          : " That cannot show a rare alarm; study.false_alarms_per_1000_node_days takes your own rate.");
}

std::string assumption_on_failures(const FailureModel& failures) {
  if (failures.trace)
    return fmt::format(
        "Failures are those of a log with {} of them in {:.1f} days. By chance alone its rate may be {:.0f}% off, "
        "which the intervals leave out.",
        failures.trace->failures.size(), ratio(failures.trace->length, 24h),
        200 / std::sqrt(std::max<double>(static_cast<double>(failures.trace->failures.size()), 1)));
  std::vector<std::string> shares;
  for (const auto& [kind, share] : failures.mix)
    shares.push_back(fmt::format("{:.0f}% {}", 100 * share, kind->name));
  return fmt::format(
      "A node fails {:.3g} times in 1,000 days, and a repair takes {}. The failures are {}, and {:.0f}% are "
      "repeats on one node. {}",
      failures.per_1000_node_days, to_string(failures.repair), fmt::join(shares, ", "), 100 * failures.repeats,
      failures.racks.per_1000_days + failures.switches.per_1000_days > 0
          ? fmt::format("A rack fails {:.3g} times in 1,000 days, and a switch {:.3g} times.",
                        failures.racks.per_1000_days, failures.switches.per_1000_days)
          : "No rack or switch fails as a whole.");
}

std::string assumption_on_policy(const RecoverySettings& recovery) {
  return fmt::format(
      "The policy is {}, with {} spare nodes. A restart takes {}{}. {}", recovery.policy->name,
      recovery.spares ? std::to_string(*recovery.spares) : "unlimited", to_string(recovery.restart_time),
      recovery.policy->keeps_state ? ", and any other change " + to_string(recovery.reconfigure_time) : "",
      recovery.step_overhead > 0
          ? fmt::format("It lengthens a healthy step by {:.3g}%.", 100 * recovery.step_overhead)
          : "It costs nothing in a healthy step; recovery.step_overhead changes that.");
}

std::string assumption_on_drill(const RecoverySettings& recovery) {
  const DrilledTimes& drill = recovery.drill.value();
  const auto after = [&](const std::optional<Duration>& time) {
    return time ? "after " + approximately(*time) : "only by people, after " + to_string(recovery.manual_time);
  };
  return fmt::format(
      "As in the drill, a crash is noticed {}, a hang {}, a dead link {}, and a slow rank never. The faulty node "
      "is then left out at once. A large job takes longer to start than a drilled one; recovery.restart_time "
      "changes that.",
      after(drill.crash), after(drill.hang), after(drill.dead_link));
}

}  // namespace

std::vector<std::string> assumptions_of(const Scenario& scenario, const Rehearsed& rehearsed) {
  const StudySettings& study = scenario.study.value();
  const FailureModel& failures = study.failures;
  const RecoverySettings& recovery = study.recovery;
  const std::optional<Pause>& checkpoint = scenario.workload.checkpoint;
  std::vector<std::string> assumptions{
      assumption_on_failures(failures),
      recovery.detection_time
          ? fmt::format("Every fault is diagnosed rightly after {}.", to_string(*recovery.detection_time))
      : recovery.drill ? assumption_on_drill(recovery)
                       : fmt::format("Faults are found by {}, from the probe '{}'{}.", recovery.detector.name,
                                     name_of(scenario.telemetry.profile),
                                     scenario.telemetry.profile == ProbeProfile::kFull
                                         ? ". No real job has this probe; set telemetry.profile: torch"
                                         : ""),
      assumption_on_false_alarms(rehearsed), assumption_on_policy(recovery),
      checkpoint ? fmt::format("A checkpoint every {} pauses the job for {}.", to_string(checkpoint->every),
                               to_string(checkpoint->takes))
                 : "There are no checkpoints."};
  if (recovery.uses_detector())
    assumptions.insert(assumptions.begin() + 2,
                       fmt::format("Where the detector names no culprit of a hang, people find it after {}; "
                                   "recovery.manual_time changes that.",
                                   to_string(recovery.manual_time)));
  if (std::ranges::any_of(rehearsed.kinds, [](const Rehearsed::OfKind& each) { return is_slow(*each.kind); }))
    assumptions.push_back(fmt::format("A slow fault makes its part {:.3g} times slower.", failures.slow_factor));
  if (study.price_per_gpu_hour)
    assumptions.push_back(
        fmt::format("A GPU-hour costs {} {}, spares included.", *study.price_per_gpu_hour,
                    study.currency.empty() ? "in a currency that study.currency does not name" : study.currency));
  return assumptions;
}

std::vector<std::string> warnings_of_study(const Scenario& scenario) {
  const StudySettings& study = scenario.study.value();
  std::vector<std::string> warnings;
  if (study.trials == 1)
    warnings.emplace_back("one trial says nothing of the scatter, so its interval is no interval");
  if (!scenario.faults.empty())
    warnings.emplace_back("a study draws its own failures, and leaves out the file's faults");
  if (!scenario.workload.checkpoint &&
      (!study.recovery.policy->keeps_state || scenario.workload.has_single_copy()))
    warnings.emplace_back("the workload has no checkpoint, so each restart goes back to the very beginning");
  if (study.recovery.policy->keeps_state && scenario.workload.has_single_copy() &&
      !scenario.workload.has_checkpoints_in_memory)
    warnings.push_back(
        fmt::format("with zero {} a lost shard has no other copy, so {} restarts from a checkpoint; "
                    "checkpoint.in_memory or parallelism.shard avoids that",
                    scenario.workload.training.value().zero, study.recovery.policy->name));
  if (scenario.cluster.fabric.can_block() && !scenario.cluster.is_scattered)
    warnings.emplace_back(
        "the job has whole leaves to itself, so little of its traffic meets the spine; on a shared cluster, set "
        "cluster.placement: scattered");
  if (const auto warning = study.recovery.policy->warning;
      warning != nullptr && !warning(scenario.cluster).empty())
    warnings.emplace_back(warning(scenario.cluster));
  if (const std::optional<FailureTrace>& trace = study.failures.trace) {
    add_causes(*trace, warnings);
    if (!trace->unused_columns.empty())
      warnings.push_back(fmt::format("the trace's columns that are not read: {:.300}",
                                     fmt::format("{}", fmt::join(trace->unused_columns, ", "))));
    if (trace->without_end > 0)
      warnings.push_back(fmt::format(
          "{} of the trace's {} failures have no end, so their repair takes {}, from study.failures.repair",
          trace->without_end, trace->failures.size(), to_string(study.failures.repair)));
    if (trace->stray_entry)
      warnings.push_back(
          fmt::format("the trace's entry {} is far from all others in time, which lowers the rate; check its date",
                      *trace->stray_entry));
    if (trace->length < 24h)
      warnings.emplace_back(
          "the trace spans less than a day, which gives no rate; its failures are taken for those of each day");
    else if (!study.tokens && trace->length < scaled(study.horizon, 0.99))
      warnings.push_back(
          fmt::format("the trace ends after {:.1f} days, and is repeated for the rest of the horizon",
                      ratio(trace->length, 24h)));
    if (!trace->population)
      warnings.push_back(
          fmt::format("the trace is taken to have watched {} nodes; if it did not, set study.failures.trace_nodes",
                      std::max(trace->servers, scenario.cluster.nodes())));
  }
  return warnings;
}

}  // namespace faultline
