#include <algorithm>

#include <fmt/core.h>

#include "faultline/detectors/flight/analysis.hpp"

namespace faultline::flight {
namespace {

/// The parts of a batch share its number, so only the first entry with a number stands for it.
const Entry* entry_of(std::span<const Entry> entries, std::uint32_t group, std::int64_t sequence) {
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& e) { return e.is_collective && e.group == group && e.sequence == sequence; });
  return found == entries.end() ? nullptr : &*found;
}

/// By group, the first collective in which two members differ.
std::map<std::uint32_t, std::int64_t> first_differences(const Record& record) {
  std::vector<std::unordered_map<std::int64_t, std::uint64_t>> agreed(record.groups().size());
  std::map<std::uint32_t, std::int64_t> differences;
  for (Rank rank = 0; rank < record.ranks(); ++rank) {
    const Dump* dump = record.dump(rank);
    for (std::size_t i = 0; dump != nullptr && i < dump->entries.size(); ++i) {
      const Entry& entry = dump->entries[i];
      const auto shares_number = [&](std::size_t j) {
        return j < dump->entries.size() && dump->entries[j].is_collective &&
               dump->entries[j].group == entry.group && dump->entries[j].sequence == entry.sequence;
      };
      // A wrapped buffer may begin in the middle of a batch.
      if (!entry.is_collective || shares_number(i - 1) ||
          (i == 0 && !dump->is_whole && (shares_number(1) || dump->site_of(entry).op == "coalesced")))
        continue;
      const std::uint64_t own = dump->site_of(entry).agreed;
      if (agreed[entry.group].try_emplace(entry.sequence, own).first->second == own) continue;
      std::int64_t& first = differences.try_emplace(entry.group, entry.sequence).first->second;
      first = std::min(first, entry.sequence);
    }
  }
  return differences;
}

/// Groups of one kind make the same calls, so their first members tell what is usual.
std::size_t support_in_siblings(const Record& record, std::uint32_t group, std::int64_t sequence,
                                std::uint64_t call) {
  constexpr std::size_t kMostAsked = 64;
  const std::span siblings = record.siblings_of(group);
  return std::ranges::count_if(siblings.first(std::min(siblings.size(), kMostAsked)), [&](std::uint32_t sibling) {
    const Ranks& members = record.groups()[sibling].members;
    if (sibling == group || members.empty()) return false;
    const Entry* entry = entry_of(record.entries(members.front()), sibling, sequence);
    return entry != nullptr && record.dump(members.front())->site_of(*entry).agreed == call;
  });
}

explain::Side side_of(const Record& record, Rank rank, const Entry& entry, std::size_t siblings = 0) {
  return {{rank}, record.describe_call(rank, entry), habit_of(*record.dump(rank), entry), siblings};
}

void add_unlike_sends(const Record& record, const RankPositions& positions, explain::JobState& state) {
  for (Rank sender = 0; sender < record.ranks(); ++sender) {
    for (const Entry& send : positions.posted(sender)) {
      const CallSite& site = record.dump(sender)->site_of(send);
      const Entry* receive = site.is_send() && send.is_open() ? positions.answer_to(sender, send) : nullptr;
      const Rank receiver = record.peer_of(sender, send);
      if (receive != nullptr && receive->is_open() &&
          record.dump(receiver)->site_of(*receive).payload != site.payload)
        state.add_mismatch(explain::weigh({side_of(record, sender, send), side_of(record, receiver, *receive)},
                                          "one end of a message in " + record.describe_group(send.group)));
    }
  }
}

}  // namespace

void add_mismatches(const Record& record, const RankPositions& positions, explain::JobState& state) {
  std::multimap<std::int64_t, explain::Observation> by_start;
  for (const auto& [group, sequence] : first_differences(record)) {
    std::map<std::uint64_t, std::size_t> side_of_call;
    std::vector<explain::Side> sides;
    std::int64_t began_ns = INT64_MAX;
    bool is_done = true;
    bool has_stacks = false;
    for (const Rank rank : record.groups()[group].members) {
      const Entry* entry = entry_of(record.entries(rank), group, sequence);
      if (entry == nullptr) continue;
      const CallSite& site = record.dump(rank)->site_of(*entry);
      const auto [side, is_new] = side_of_call.try_emplace(site.agreed, sides.size());
      if (is_new)
        sides.push_back(side_of(record, rank, *entry, support_in_siblings(record, group, sequence, site.agreed)));
      if (!is_new) sides[side->second].ranks.push_back(rank);
      began_ns = std::min(began_ns, entry->created_ns);
      is_done = is_done && !entry->is_open();
      has_stacks = has_stacks || !site.source.empty();
    }
    if (sides.size() < 2) continue;
    explain::Observation seen =
        weigh(std::move(sides), fmt::format("collective {} of {}", sequence, record.describe_group(group)));
    if (is_done) seen.sources += " It completed all the same, so its results are wrong.";
    if (!has_stacks) seen.sources += " A pickle with includeStackTraces=True would give the source line.";
    by_start.emplace(began_ns, std::move(seen));
  }
  for (auto& [began_ns, seen] : by_start) state.add_mismatch(std::move(seen));
  if (by_start.empty()) add_unlike_sends(record, positions, state);
}

}  // namespace faultline::flight
