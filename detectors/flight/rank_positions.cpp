#include "faultline/detectors/flight/rank_positions.hpp"

#include <algorithm>

namespace faultline::flight {
namespace {

bool is_open(const Entry& entry) { return entry.state != Entry::State::kDone; }

/// The head and the sends and receives that run beside it. On NCCL, a later call to the same peer waits its turn.
std::span<const Entry> batch_from(const Dump& dump, const Entry* head) {
  const auto is_behind = [&](const Entry* entry) {
    return dump.is_of_nccl && entry->sequence != head->sequence &&
           dump.site_of(*entry).peer == dump.site_of(*head).peer;
  };
  const Entry* end = head;
  while (end != dump.entries.data() + dump.entries.size() && !end->is_collective && end->group == head->group &&
         !is_behind(end))
    ++end;
  return {head, end};
}

}  // namespace

RankPositions::RankPositions(const Record& record)
    : record_(record), last_collectives_(record.ranks()), graph_(record.ranks()) {
  for (Rank rank = 0; rank < record.ranks(); ++rank) {
    if (record.dump(rank) == nullptr) continue;
    for (const Entry& entry : record.dump(rank)->entries) {
      if (entry.is_collective) last_collectives_[rank][entry.group] = &entry;
    }
  }
  for (Rank rank = 0; rank < record.ranks(); ++rank) heads_.push_back(find_head(rank));

  std::map<std::pair<std::uint32_t, std::int64_t>, Ranks> collectives;
  for (Rank rank = 0; rank < record.ranks(); ++rank) {
    if (heads_[rank] == nullptr) continue;
    if (heads_[rank]->is_collective) {
      collectives[{heads_[rank]->group, heads_[rank]->sequence}].push_back(rank);
    } else {
      add_exchange(rank);
    }
  }
  for (const auto& [op, waiters] : collectives) add_collective(op.first, op.second, waiters);
}

std::span<const Entry> RankPositions::posted(Rank rank) const {
  return heads_[rank] == nullptr ? std::span<const Entry>() : batch_from(*record_.dump(rank), heads_[rank]);
}

const Entry* RankPositions::find_head(Rank rank) const {
  const Dump* dump = record_.dump(rank);
  if (dump == nullptr || dump->entries.empty()) return nullptr;
  // Some backends never mark a send or a receive, so one that a finished call of the rank follows is taken as
  // over.
  const Entry* head = nullptr;
  for (const Entry& entry : dump->entries) {
    if (head == nullptr && is_open(entry)) head = &entry;
    if (head != nullptr && !is_open(entry) &&
        (!head->is_collective || (entry.is_collective && entry.group == head->group)))
      head = nullptr;
  }
  if (head != nullptr) return head;

  // An op that timed out is retired too. It cannot have succeeded if a member has only got as far as the one
  // before.
  const Entry& last = dump->entries.back();
  const auto never_came = [&](Rank member) {
    const auto theirs = last_collectives_[member].find(last.group);
    return theirs != last_collectives_[member].end() && theirs->second->sequence < last.sequence;
  };
  const std::string& op = dump->site_of(last).op;
  const bool needs_all = op.find("all") != std::string::npos || op.find("barrier") != std::string::npos;
  return last.is_collective && needs_all && std::ranges::any_of(record_.groups()[last.group].members, never_came)
             ? &last
             : nullptr;
}

RankPositions::Progress RankPositions::progress_of(Rank rank, std::uint32_t group, std::int64_t sequence) const {
  const Dump* dump = record_.dump(rank);
  if (dump == nullptr) return Progress::kUnknown;
  const Entry* head = heads_[rank];
  if (head != nullptr && head->is_collective && head->group == group && head->sequence == sequence)
    return Progress::kInside;

  if (const auto last = last_collectives_[rank].find(group); last != last_collectives_[rank].end()) {
    const auto is_queued = [&](const Entry& e) {
      return e.is_collective && e.group == group && e.sequence == sequence && is_open(e);
    };
    const auto* end = dump->entries.data() + dump->entries.size();
    const auto* queued = head == nullptr ? end : std::find_if(head, end, is_queued);
    if (queued != end) return queued->state == Entry::State::kStarted ? Progress::kInside : Progress::kAbsent;
    return last->second->sequence < sequence ? Progress::kAbsent : Progress::kFinished;
  }
  // Its entries for the group are gone. The counters are kept under a number of its own, which is the same as the
  // waiters' only if they made their groups in the same order; a count that is near confirms that.
  constexpr std::int64_t kNear = 64;
  const auto status = dump->status.find(record_.groups()[group].local_id);
  const bool has_finished = !dump->is_whole && status != dump->status.end() &&
                            status->second.completed >= sequence && status->second.completed - sequence < kNear;
  return has_finished ? Progress::kFinished : Progress::kAbsent;
}

/// Ranks that could be unseen members: they are in none of the group's siblings either.
Ranks RankPositions::unplaced_in(std::uint32_t group) const {
  std::vector<bool> is_placed(record_.ranks());
  for (const std::uint32_t sibling : record_.siblings_of(group)) {
    for (const Rank member : record_.groups()[sibling].members) is_placed[member] = true;
  }
  Ranks unplaced;
  for (Rank rank = 0; rank < record_.ranks(); ++rank) {
    if (!is_placed[rank]) unplaced.push_back(rank);
  }
  return unplaced;
}

void RankPositions::add_collective(std::uint32_t group, std::int64_t sequence, const Ranks& waiters) {
  std::map<Progress, Ranks> members;
  for (const Rank member : record_.groups()[group].members)
    members[progress_of(member, group, sequence)].push_back(member);
  Ranks awaited = members[Progress::kAbsent];
  if (awaited.empty() && members[Progress::kFinished].empty())
    awaited = record_.groups()[group].is_listed ? members[Progress::kUnknown] : unplaced_in(group);
  if (awaited.empty()) stalled_.push_back({group, waiters, members[Progress::kFinished]});
  graph_.add({waiters, std::move(awaited), static_cast<int>(group)});
}

void RankPositions::add_exchange(Rank rank) {
  const Dump& dump = *record_.dump(rank);
  const Record::Group& group = record_.groups()[heads_[rank]->group];
  std::vector<Rank> awaited;
  for (const Entry& entry : batch_from(dump, heads_[rank])) {
    const int place = dump.site_of(entry).peer;
    if (!is_open(entry) || place == CallSite::kNoPeer) continue;
    if (place >= std::ssize(group.members) || group.members[place] == rank) {
      for (const Rank unseen : unplaced_in(entry.group)) awaited.push_back(unseen);
    } else if (!is_answered(rank, entry, group.members[place])) {
      awaited.push_back(group.members[place]);
    }
  }
  if (awaited.empty()) stalled_.push_back({heads_[rank]->group, {rank}, {}});
  graph_.add({{rank}, sorted_set(std::move(awaited)), static_cast<int>(heads_[rank]->group)});
}

bool RankPositions::is_answered(Rank rank, const Entry& entry, Rank peer) const {
  const Dump& own = *record_.dump(rank);
  const Dump* theirs = record_.dump(peer);
  if (theirs == nullptr) return false;
  const Ranks& members = record_.groups()[entry.group].members;
  const auto answers = [&](const Entry& other) {
    const CallSite& site = theirs->site_of(other);
    const bool is_to_us =
        site.peer == CallSite::kNoPeer || (site.peer < std::ssize(members) && members[site.peer] == rank);
    return !other.is_collective && other.group == entry.group && site.is_send() != own.site_of(entry).is_send() &&
           is_to_us;
  };
  const Entry* const their_end = theirs->entries.data() + theirs->entries.size();
  const std::span<const Entry> posted =
      heads_[peer] == nullptr ? std::span(their_end, 0) : batch_from(*theirs, heads_[peer]);
  if (!own.is_whole || !theirs->is_whole) return std::ranges::any_of(posted, answers);

  // With all calls on record, the nth send pairs with the nth receive.
  const auto is_like = [&](const Entry& other) {
    return !other.is_collective && other.group == entry.group && own.site_of(other).op == own.site_of(entry).op &&
           own.site_of(other).peer == own.site_of(entry).peer;
  };
  return std::count_if(theirs->entries.data(), posted.data() + posted.size(), answers) >=
         std::count_if(own.entries.data(), &entry + 1, is_like);
}

}  // namespace faultline::flight
