// A sound recovery need not be exact to the bit. In its first step DDP lays out its buckets differently, so a
// restarted job of three or more ranks adds the same gradients in another order. Such a difference starts tiny and
// grows slowly, whereas lost state or other data moves the weights by a good part of a step at once.
#include "faultline/runner/run/score/weights.hpp"

#include <algorithm>
#include <cmath>

namespace faultline {
namespace {

using States = std::map<std::uint64_t, real::StepState>;

// As shares of what a step moves the weights. Later on, rounding can tip an activation, which shows as a small
// jump.
constexpr double kLargestRounding = 1e-3;
constexpr double kLargestLaterJump = 0.05;
constexpr int kFirstSteps = 3;
constexpr double kFastestGrowth = 10;

double distance(const real::StepState& a, const real::StepState& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.sketch.size(); ++i) squares += std::pow(a.sketch[i] - b.sketch[i], 2);
  return std::sqrt(squares);
}

void compare_rank(const States& run, const States& undisturbed, WeightsComparison& comparison) {
  double widest = 0;
  double stride = 0;
  int differing = 0;
  for (auto wanted = undisturbed.upper_bound(0); wanted != undisturbed.end(); ++wanted) {
    const auto& [step, state] = *wanted;
    if (step > 1) stride = std::max(stride / 2, distance(state, std::prev(wanted)->second));
    const auto got = run.find(step);
    if (got == run.end() || got->second.weights == state.weights) continue;
    comparison.are_identical = false;
    const double gap = distance(got->second, state);
    const double allowed =
        stride * (++differing <= kFirstSteps ? kLargestRounding : kLargestLaterJump) + kFastestGrowth * widest;
    const bool has_other_rate = got->second.learning_rate != state.learning_rate;
    if (gap <= allowed && !has_other_rate) {
      widest = std::max(widest, gap);
      continue;
    }
    if (step < comparison.parted_in.value_or(step + 1)) {
      comparison.parted_in = step;
      comparison.has_other_rate = has_other_rate;
    }
    return;
  }
}

}  // namespace

WeightsComparison compare_weights(const real::JobCourse& run, const real::JobCourse& undisturbed,
                                  Duration first_fault) {
  WeightsComparison comparison;
  for (std::size_t rank = 0; rank < std::min(run.ranks.size(), undisturbed.ranks.size()); ++rank) {
    const States& wanted = undisturbed.ranks[rank].last;
    for (const auto& [step, state] : run.ranks[rank].first) {
      const auto other = wanted.find(step);
      if (state.at >= first_fault || other == wanted.end() || other->second.weights == state.weights) continue;
      comparison.is_repeatable = false;
      if (step == 0)
        comparison.starts_midway = std::ranges::any_of(
            wanted, [weights = state.weights](const auto& each) { return each.second.weights == weights; });
    }
    compare_rank(run.ranks[rank].last, wanted, comparison);
  }
  return comparison;
}

}  // namespace faultline
