// A job repeats itself, so the calls that came before one predict it. This looks for the earlier places whose run
// of preceding calls is most like the present one, and asks whether the same call followed there.
#include <algorithm>

#include "faultline/detectors/flight/analysis.hpp"

namespace faultline::flight {

analyzer::Habit habit_of(const Dump& dump, const Entry& entry) {
  using analyzer::Habit;
  constexpr std::ptrdiff_t kLeastContext = 2;
  constexpr std::ptrdiff_t kMostContext = 64;
  const auto alike = [&](const Entry& a, const Entry& b) {
    return a.group == b.group && dump.site_of(a).agreed == dump.site_of(b).agreed &&
           dump.site_of(a).peer == dump.site_of(b).peer;
  };
  const Entry* const first = dump.entries.data();
  std::ptrdiff_t longest = -1;
  std::ptrdiff_t longest_with_call = -1;
  for (const Entry* earlier = &entry; earlier != first && longest_with_call < kMostContext;) {
    --earlier;
    std::ptrdiff_t length = 0;
    while (length < std::min(kMostContext, earlier - first) && alike(earlier[-length - 1], (&entry)[-length - 1]))
      ++length;
    // The record begins here, and the run may have been longer.
    const bool is_cut_off = length == earlier - first && length >= kLeastContext;
    longest = std::max(longest, length);
    if (alike(*earlier, entry)) longest_with_call = std::max(longest_with_call, is_cut_off ? longest : length);
  }
  if (longest < kLeastContext) return Habit::kUnknown;
  if (longest_with_call >= longest) return Habit::kKept;
  return longest_with_call < 0 && !dump.is_whole ? Habit::kNew : Habit::kLeft;
}

}  // namespace faultline::flight
