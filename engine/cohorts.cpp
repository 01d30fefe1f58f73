// Colour refinement: ranks begin with the colour of their program, and a colour is split for as long as its ranks
// have peers of different colours.
#include "faultline/engine/cohorts.hpp"

#include <set>
#include <unordered_map>

#include <boost/pending/disjoint_sets.hpp>

namespace faultline::engine {
namespace {

using Colours = std::vector<std::uint64_t>;

// One odd rank in a ring of sends splits off only its neighbours in each round, until every rank is alone.
constexpr int kMostRounds = 32;

/// Numbers the colours from 0 in their order, and returns how many there are.
std::size_t renumber(Colours& colours) {
  std::unordered_map<std::uint64_t, std::uint64_t> numbers;
  for (std::uint64_t& colour : colours) colour = numbers.try_emplace(colour, numbers.size()).first->second;
  return numbers.size();
}

/// Ranks that never wait for each other, even through others, can drift apart without bound. So they differ too.
Colours first_colours(const Job& job, const Ranks& loners) {
  boost::disjoint_sets_with_storage<> parts(job.rank_count());
  for (const CommunicatorInfo& communicator : job.communicators) {
    for (const Rank rank : communicator.ranks) parts.union_set(communicator.ranks.front(), rank);
  }
  Colours colours;
  for (Rank rank = 0; rank < job.rank_count(); ++rank) {
    std::uint64_t colour =
        hash_of(job.ranks[rank].program, parts.find_set(rank), contains(loners, rank) ? rank : -1);
    for (const int id : job.communicators_of(rank)) colour = hash_of(colour, job.slot_of(rank, id));
    colours.push_back(colour);
  }
  return colours;
}

/// By communicator: the offsets between the two ends of its sends, both ways.
std::vector<std::set<int>> offsets_of_sends(const Job& job) {
  std::vector<std::set<std::pair<int, int>>> by_program(job.programs.size());
  for (std::size_t program = 0; program < job.programs.size(); ++program) {
    for (const Instruction& instruction : job.programs[program]) {
      const auto* exchange = std::get_if<Exchange>(&instruction);
      if (exchange == nullptr) continue;
      for (const int offset : {exchange->send_offset, exchange->receive_offset}) {
        if (offset != 0) by_program[program].insert({{exchange->slot, offset}, {exchange->slot, -offset}});
      }
    }
  }
  std::vector<std::set<int>> offsets(job.communicators.size());
  for (const Rank rank : job.members()) {
    for (const auto& [slot, offset] : by_program[job.ranks[rank].program]) {
      if (job.communicator_of(rank, slot) != Job::kNone) offsets[job.communicator_of(rank, slot)].insert(offset);
    }
  }
  return offsets;
}

}  // namespace

Cohorts::Cohorts(const Job& job, const Ranks& loners)
    : cohort_of(job.rank_count(), Job::kNone), index_of(job.rank_count()) {
  const std::vector<std::set<int>> offsets = offsets_of_sends(job);
  Colours colours = first_colours(job, loners);
  Colours kinds(job.communicators.size());
  for (std::size_t count = renumber(colours), before = 0, round = 0; count > before; ++round) {
    for (Rank rank = 0; round == kMostRounds && rank < job.rank_count(); ++rank) colours[rank] = rank;
    Colours refined = colours;
    for (int id = 0; id < std::ssize(kinds); ++id) {
      const Ranks& members = job.communicators[id].ranks;
      const auto size = std::ssize(members);
      kinds[id] = 0;
      for (const Rank rank : members) kinds[id] += hash_of(colours[rank], job.slot_of(rank, id));
      for (int member = 0; member < size; ++member) {
        std::uint64_t peers = hash_of(kinds[id], job.slot_of(members[member], id));
        for (const int offset : offsets[id]) {
          const Rank peer = members[(member + offset + size) % size];
          peers = hash_of(peers, colours[peer], job.slot_of(peer, id));
        }
        refined[members[member]] += peers;
      }
    }
    colours = std::move(refined);
    before = std::exchange(count, renumber(colours));
  }
  renumber(kinds);
  kind_of.assign(kinds.begin(), kinds.end());
  std::unordered_map<std::uint64_t, int> numbers;
  for (const Rank rank : job.members()) {
    cohort_of[rank] = numbers.try_emplace(colours[rank], static_cast<int>(numbers.size())).first->second;
    ranks.resize(numbers.size());
    index_of[rank] = static_cast<int>(ranks[cohort_of[rank]].size());
    ranks[cohort_of[rank]].push_back(rank);
  }
}

}  // namespace faultline::engine
