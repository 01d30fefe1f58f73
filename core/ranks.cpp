#include "faultline/core/ranks.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

#include <fmt/core.h>

namespace faultline {

Ranks all_ranks(int count) {
  Ranks ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

Ranks sorted_set(std::vector<Rank> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

Ranks united(const Ranks& a, const Ranks& b) {
  Ranks both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

bool overlap(const Ranks& a, const Ranks& b) {
  return std::ranges::any_of(a, [&](Rank rank) { return contains(b, rank); });
}

bool contains(const Ranks& ranks, Rank rank) { return std::ranges::binary_search(ranks, rank); }

std::vector<Rank> numbers_in(std::string_view text, Rank most) {
  std::vector<Rank> numbers;
  for (std::size_t at = 0; (at = text.find_first_of("0123456789", at)) != std::string_view::npos;) {
    Rank number = most;
    at = std::from_chars(text.data() + at, text.data() + text.size(), number).ptr - text.data();
    numbers.push_back(std::min(number, most));
  }
  return numbers;
}

std::string describe_ranks(std::span<const Rank> ranks) {
  constexpr int kMostRuns = 6;
  if (ranks.empty()) return "no rank";
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  std::size_t first = 0;
  for (int run = 0; first < ranks.size(); ++run) {
    if (run == kMostRuns) return text + fmt::format(", ... ({} in all)", ranks.size());
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    if (run > 0) text += ", ";
    text += last == first ? std::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace faultline
