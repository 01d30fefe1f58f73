#include "faultline/detectors/analyzer/suspect_log.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace faultline::analyzer {

void SuspectLog::note(Suspect suspect) {
  constexpr std::size_t kMostSuspects = 200;
  const auto [known, is_new] = suspects_.try_emplace({suspect.ranks, suspect.test}, suspect);
  if (!known->second.is_kept) known->second = std::move(suspect);
  if (suspects_.size() <= kMostSuspects) return;
  suspects_.erase(std::ranges::min_element(
      suspects_, {}, [](const auto& entry) { return std::pair(entry.second.is_kept, entry.second.at); }));
}

void SuspectLog::note_doubt(const Ranks& ranks, std::string test, const ExcessTests& tests, int subject,
                            Duration now) {
  const ExcessTests::Subject& state = tests.subjects()[subject];
  note({ranks, std::move(test), false,
        fmt::format("{:.0f}% behind over {} windows, which gave {:.0f}% of the evidence that an alarm needs",
                    100 * state.level(), state.windows, 100 * state.evidence / tests.threshold()),
        now});
}

std::vector<Suspect> SuspectLog::all() const {
  std::vector<Suspect> all;
  all.reserve(suspects_.size());
  for (const auto& [key, suspect] : suspects_) all.push_back(suspect);
  std::ranges::stable_sort(all, {}, &Suspect::at);
  return all;
}

}  // namespace faultline::analyzer
