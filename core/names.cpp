#include "faultline/core/names.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/ranges.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

std::string letters_of(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return letters;
}

/// Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t replace = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      cost[i][j] = std::min({replace, cost[i - 1][j] + 1, cost[i][j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool same_name(std::string_view a, std::string_view b) { return a == b || letters_of(a) == letters_of(b); }

std::string suggest(std::string_view unknown, std::span<const std::string_view> choices) {
  constexpr std::size_t kLongestName = 64;
  const std::string typed = letters_of(unknown.substr(0, kLongestName));
  std::string_view nearest;
  std::size_t least = typed.size() / 3 + 2;
  for (const std::string_view choice : choices) {
    const std::string letters = letters_of(choice);
    std::size_t distance = edit_distance(typed, letters);
    const bool contained = letters.find(typed) != std::string::npos || typed.find(letters) != std::string::npos;
    if (contained && std::min(typed.size(), letters.size()) >= 4) distance = std::min<std::size_t>(distance, 2);
    if (distance < least && 2 * distance < letters.size()) {
      least = distance;
      nearest = choice;
    }
  }
  if (!nearest.empty()) return fmt::format("did you mean '{}'?", nearest);
  return fmt::format("use one of: {}", fmt::join(choices, ", "));
}

std::size_t index_of_name(std::string_view name, std::span<const std::string_view> choices,
                          std::string_view what) {
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (same_name(name, choices[i])) return i;
  }
  throw InputError(fmt::format("unknown {} '{}'; {}", what, name, suggest(name, choices)));
}

}  // namespace faultline
