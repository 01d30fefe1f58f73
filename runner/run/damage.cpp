#include "faultline/runner/run/damage.hpp"

#include <algorithm>

namespace faultline {
namespace {

struct Span {
  Duration from{};
  Duration to{};

  Duration length() const { return to - from; }
  Duration overlap(Span other) const {
    return std::max(std::min(to, other.to) - std::max(from, other.from), Duration{});
  }
};

std::optional<Duration> median_step_ending_in(const std::vector<Step>& log, Span span) {
  std::vector<Step> within;
  std::ranges::copy_if(log, std::back_inserter(within),
                       [&](const Step& step) { return step.end > span.from && step.end <= span.to; });
  return statistics_of(std::move(within)).median;
}

Duration checkpoints_in(const std::vector<Step>& log, Span span) {
  Duration time{};
  for (const Step& step : log) time += span.overlap({step.end, step.end + step.checkpoint});
  return time;
}

/// A step counts in part if it lies in part in the span. The one that the run's end cut off is taken to be as long
/// as the one before, or as long as it had lasted.
double steps_done_in(std::vector<Step> log, Span span, Duration duration) {
  if (log.empty()) return 0;
  const Duration began = log.back().end + log.back().checkpoint;
  const Duration unfinished = std::max(log.back().time, duration - began);
  log.push_back({began + unfinished, unfinished});
  double steps = 0;
  for (const Step& step : log)
    steps += ratio(span.overlap({step.end - scaled(step.time, step.count), step.end}), step.time);
  return steps;
}

}  // namespace

Damage damage_of(const StepStatistics& steps, const std::vector<Injected>& faults, const RunCourse& run) {
  const Duration duration = run.duration;
  const std::vector<Step>& log = steps.log;
  const Span whole{{}, duration};
  Duration first_effect = duration;
  for (const Injected& fault : faults)
    first_effect = std::min(first_effect, fault.first_effect.value_or(duration));
  std::optional<Duration> healthy = median_step_ending_in(log, {{}, first_effect});
  if (!healthy && (first_effect < duration || run.counted) && run.estimate_healthy_step)
    healthy = run.estimate_healthy_step();
  const auto gpu_hours_of = [&](Duration time) { return ratio(std::max(time, Duration{}), 1h) * run.ranks; };
  const auto sound_steps_in = [&](Span span) {
    return steps_done_in(log, {span.from, std::min(span.to, run.spoiled_at)}, duration);
  };

  Damage damage{.checkpoint_share = duration > 0s ? ratio(checkpoints_in(log, whole), duration) : 0};
  if (healthy) {
    double logged = 0;
    for (const Step& step : log) logged += step.count;
    const double undone = std::max(logged - static_cast<double>(steps.completed), 0.0);
    const double done =
        run.counted ? static_cast<double>(run.counted->sound_steps_since) : sound_steps_in(whole) - undone;
    const Duration training = duration - (run.counted ? run.counted->first_step_end : 0s);
    damage.lost_gpu_hours = gpu_hours_of(training - scaled(*healthy, done));
    if (training > 0s) damage.goodput = std::clamp(ratio(scaled(*healthy, done), training), 0.0, 1.0);
  }
  for (const Injected& fault : faults) {
    FaultDamage& own = damage.by_fault.emplace_back();
    if (!fault.first_effect) continue;
    Span span{*fault.first_effect, std::max(std::min(fault.end, duration), *fault.first_effect)};
    own.step_before = median_step_ending_in(log, {{}, span.from});
    own.step_during = median_step_ending_in(log, span);
    if (!healthy) continue;
    double undone = 0;
    for (const Recovery& recovery : run.recoveries) {
      if (recovery.at < span.from || recovery.at > span.to) continue;
      span.to = std::clamp(recovery.resumed_at.value_or(duration), span.to, std::max(duration, span.to));
      undone += static_cast<double>(recovery.steps_lost);
    }
    own.lost_gpu_hours =
        gpu_hours_of(span.length() - checkpoints_in(log, span) - scaled(*healthy, sound_steps_in(span) - undone));
  }
  return damage;
}

}  // namespace faultline
