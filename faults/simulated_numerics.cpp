#include "faultline/faults/simulated_numerics.hpp"

namespace faultline {

SimulatedNumerics::SimulatedNumerics(Timeline& timeline, int ranks, std::function<Rank(Rank)> first_copy)
    : timeline_(timeline), first_copy_(std::move(first_copy)), ranks_(ranks) {}

bool SimulatedNumerics::is_needed(const Timeline& timeline) {
  return std::ranges::count(timeline.injected(), FaultClass::kC1, &Injected::fault_class) > 0;
}

Numerics SimulatedNumerics::read(const Report& report, Duration now) {
  State& state = ranks_[report.rank];
  if (const std::optional<Corruption> what = timeline_.condition(report.rank, now).corruption) {
    timeline_.note_effect(report.rank, Site::kNumbers, now);
    std::optional<std::uint64_t>& step = what == Corruption::kNan ? state.nan_step : state.changed_step;
    if (!step) step = report.steps + 1;
    if (!first_nan_step_) first_nan_step_ = state.nan_step;
  }
  const auto hash_at = [&](std::uint64_t step) {
    const bool has_changed = state.changed_step && step >= *state.changed_step;
    return hash_of(hash_of(first_copy_(report.rank), step), has_changed ? report.rank + 1 : 0);
  };
  Numerics numerics;
  if (first_nan_step_) {
    const std::uint64_t step = std::min(state.nan_step.value_or(*first_nan_step_ + 1), *first_nan_step_ + 1);
    if (report.steps >= step) numerics.spoiled_step = step;
  }
  if (report.steps >= Numerics::kLineageStep) numerics.lineage = hash_at(Numerics::kLineageStep);
  Sample<Checksum> sample;
  for (; state.steps < report.steps; ++state.steps) sample.offer({state.steps + 1, 0, hash_at(state.steps + 1)});
  numerics.checksums.assign(sample.begin(), sample.end());
  return numerics;
}

}  // namespace faultline
