#pragma once

#include <span>
#include <string>
#include <vector>

namespace faultline {

/// A process of the job, counted from 0. A place within one communicator is called a member instead.
using Rank = int;
constexpr Rank kNoRank = -1;

/// Sorted, without repeats.
using Ranks = std::vector<Rank>;

Ranks all_ranks(int count);
Ranks sorted_set(std::vector<Rank> ranks);
Ranks united(const Ranks& a, const Ranks& b);
bool overlap(const Ranks& a, const Ranks& b);
bool contains(const Ranks& ranks, Rank rank);

template <class Predicate>
Ranks those_of(Ranks ranks, const Predicate& predicate) {
  std::erase_if(ranks, [&](Rank rank) { return !predicate(rank); });
  return ranks;
}

/// All numbers in a text such as "[0, 1, 2]", in their order, and none above `most`.
std::vector<Rank> numbers_in(std::string_view text, Rank most);

/// "rank 5", "ranks 8-15", "ranks 0, 8, 16, 24, ... (32 in all)".
std::string describe_ranks(std::span<const Rank> ranks);

}  // namespace faultline
