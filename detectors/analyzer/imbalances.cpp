#include "faultline/detectors/analyzer/imbalances.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include <fmt/format.h>

namespace faultline::analyzer {

void Imbalances::observe(const std::vector<Effort>& efforts, const Window& window) {
  for (std::size_t role = 0; role < roles_.size(); ++role) {
    double sum = 0;
    double changes = 0;
    double most = -HUGE_VAL;
    int known = 0;
    for (const Rank rank : view_.roles()[role]) {
      if (!efforts[rank].is_known) continue;
      sum += efforts[rank].own;
      // What stays from one window to the next is a slow GPU's doing, and not the work's.
      const double change =
          (efforts[rank].own - std::exchange(last_[rank], efforts[rank].own)) / std::numbers::sqrt2;
      changes += change;
      most = std::max(most, change);
      ++known;
    }
    if (known == 0) continue;
    // Ranks meet in every step, while a window of several steps evens their differences out.
    const double steps = static_cast<double>(std::max<std::uint64_t>(window.steps, 1));
    Load& load = roles_[role];
    load.mean += sum / known;
    if (load.windows++ > 0) load.above_mean.push((most - changes / known) * std::sqrt(steps));
  }
}

std::vector<Imbalance> Imbalances::list() const {
  constexpr double kWorthListing = 0.03;
  if (std::ranges::any_of(roles_, [](const Load& load) { return load.windows < 3; })) return {};
  const auto mean_of = [](const Load& load) { return load.mean / load.windows; };
  const auto heaviest = std::ranges::max_element(roles_, {}, mean_of);
  double mean = 0;
  for (const Load& load : roles_) mean += mean_of(load) / static_cast<double>(roles_.size());

  std::vector<Imbalance> found;
  const Ranks& ranks = view_.roles()[heaviest - roles_.begin()];
  if (const double cost = mean_of(*heaviest) - mean; cost >= kWorthListing) {
    found.push_back(
        {"stage", ranks, cost,
         fmt::format("The stage of {} has {:.2f} times the work of the average stage; move layers off it.",
                     describe_ranks(ranks), mean_of(*heaviest) / mean)});
  }
  // The median, as the onset of a fault is a change too.
  if (const double cost = std::min(heaviest->above_mean.median(), 1 - mean); cost >= kWorthListing) {
    found.push_back({"uneven_work",
                     {},
                     cost,
                     "Ranks with the same program get uneven work, as from sequences of different lengths or from "
                     "experts' loads, and all wait for the busiest; balance the batches."});
  }
  return found;
}

}  // namespace faultline::analyzer
