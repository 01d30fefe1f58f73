#include "faultline/detectors/flight/rank_positions.hpp"

#include <algorithm>

namespace faultline::flight {

RankPositions::RankPositions(const Record& record)
    : record_(record), last_collectives_(record.ranks()), graph_(record.ranks()) {
  for (Rank rank = 0; rank < record.ranks(); ++rank) {
    for (const Entry& entry : record.entries(rank)) {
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

/// On NCCL, a later call to the same peer waits its turn.
std::span<const Entry> RankPositions::posted(Rank rank) const {
  const Entry* head = heads_[rank];
  if (head == nullptr) return record_.entries(rank).last(0);
  const Dump& dump = *record_.dump(rank);
  return {head, std::find_if(head, std::to_address(dump.entries.end()), [&](const Entry& entry) {
            return entry.is_collective || entry.group != head->group ||
                   (dump.is_of_nccl && entry.sequence != head->sequence &&
                    dump.site_of(entry).peer == dump.site_of(*head).peer);
          })};
}

const Entry* RankPositions::find_head(Rank rank) const {
  const Dump* dump = record_.dump(rank);
  if (dump == nullptr || dump->entries.empty()) return nullptr;
  // Some backends never mark a send or a receive, so one that a finished call of the rank follows is taken as
  // over.
  const Entry* head = nullptr;
  for (const Entry& entry : dump->entries) {
    if (head == nullptr && entry.is_open()) head = &entry;
    if (head != nullptr && !entry.is_open() &&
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
      return e.is_collective && e.group == group && e.sequence == sequence && e.is_open();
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
  return those_of(all_ranks(record_.ranks()), [&](Rank rank) { return !is_placed[rank]; });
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
  Ranks awaited;
  for (const Entry& entry : posted(rank)) {
    if (!entry.is_open() || record_.dump(rank)->site_of(entry).peer == CallSite::kNoPeer) continue;
    const Rank peer = record_.peer_of(rank, entry);
    if (peer == kNoRank || peer == rank) {
      awaited = united(awaited, unplaced_in(entry.group));
    } else if (answer_to(rank, entry) == nullptr) {
      awaited = united(awaited, {peer});
    }
  }
  if (awaited.empty()) stalled_.push_back({heads_[rank]->group, {rank}, {}});
  graph_.add({{rank}, std::move(awaited), static_cast<int>(heads_[rank]->group)});
}

/// The nth send meets the nth receive, whatever their sizes. Where early calls are lost, the open ones are
/// counted.
const Entry* RankPositions::answer_to(Rank rank, const Entry& entry) const {
  const Rank peer = record_.peer_of(rank, entry);
  if (peer == kNoRank || record_.dump(peer) == nullptr) return nullptr;
  const bool has_all = record_.dump(rank)->is_whole && record_.dump(peer)->is_whole;
  const auto calls_of = [&](Rank caller, Rank other, bool are_sends) {
    const std::span open = posted(caller);
    std::vector<const Entry*> calls;
    for (const Entry& call :
         std::span(has_all ? record_.entries(caller).data() : open.data(), open.data() + open.size())) {
      const CallSite& site = record_.dump(caller)->site_of(call);
      if (!call.is_collective && call.group == entry.group && site.is_send() == are_sends &&
          (has_all || call.is_open()) &&
          (site.peer == CallSite::kNoPeer || record_.peer_of(caller, call) == other))
        calls.push_back(&call);
    }
    return calls;
  };
  const bool is_send = record_.dump(rank)->site_of(entry).is_send();
  const auto own = calls_of(rank, peer, is_send);
  const auto theirs = calls_of(peer, rank, !is_send);
  const auto turn = std::ranges::find(own, &entry) - own.begin();
  return turn < std::ssize(theirs) ? theirs[turn] : nullptr;
}

}  // namespace faultline::flight
