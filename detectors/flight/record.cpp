#include "faultline/detectors/flight/record.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

namespace faultline::flight {

Record::Record(std::vector<std::optional<Dump>> dumps) : dumps_(std::move(dumps)) {
  int size = ranks();
  for (Rank rank = 0; rank < ranks(); ++rank) {
    std::optional<Dump>& dump = dumps_[rank];
    if (!dump) continue;
    join(rank, *dump);
    size = std::max(size, dump->least_world_size);
  }
  dumps_.resize(size);
  for (std::uint32_t group = 0; group < groups_.size(); ++group)
    splits_[{groups_[group].description, groups_[group].local_id}].push_back(group);
  infer_world_size();
  for (Group& group : groups_) {
    if (group.is_listed || group.description != "default_pg") continue;
    group.members = all_ranks(ranks());
    group.is_listed = true;
  }
  settle_sends();
}

/// nccl2 retires a batch as it is issued. Its calls are over once the peer has made as many of the other kind.
void Record::settle_sends() {
  using Direction = std::tuple<std::uint32_t, Rank, Rank, bool>;  // group, rank, peer, is a send
  std::map<Direction, std::vector<Entry*>> calls;
  for (Rank rank = 0; rank < ranks(); ++rank) {
    std::optional<Dump>& dump = dumps_[rank];
    if (!dump || !dump->is_of_nccl2) continue;
    for (Entry& entry : dump->entries) {
      if (peer_of(rank, entry) != kNoRank)
        calls[{entry.group, rank, peer_of(rank, entry), dump->site_of(entry).is_send()}].push_back(&entry);
    }
  }
  for (const auto& [direction, own] : calls) {
    const auto [group, rank, peer, is_send] = direction;
    const auto theirs = calls.find({group, peer, rank, !is_send});
    const bool can_count = dump(peer) != nullptr && dump(peer)->is_whole && dump(rank)->is_whole;
    for (std::size_t i = 0; i < own.size(); ++i) {
      // Without the counts, only the rank's last batch is taken as open.
      const Entry& last = dump(rank)->entries.back();
      const bool is_over =
          can_count ? theirs != calls.end() && i < theirs->second.size() &&
                          dump(rank)->site_of(*own[i]).payload == dump(peer)->site_of(*theirs->second[i]).payload
                    : !last.is_collective && own[i]->sequence != last.sequence;
      if (is_over && own[i]->is_retired) own[i]->state = Entry::State::kDone;
    }
  }
}

Rank Record::peer_of(Rank rank, const Entry& entry) const {
  const int place = dump(rank)->site_of(entry).peer;
  const Ranks& members = groups_[entry.group].members;
  return place == CallSite::kNoPeer || place >= std::ssize(members) ? kNoRank : members[place];
}

void Record::join(Rank rank, Dump& dump) {
  std::vector<std::uint32_t> numbers;
  for (DumpGroup& own : dump.groups) {
    // A list without the rank itself is of places within the group, not of ranks.
    const bool is_listed = own.members && contains(*own.members, rank);
    const auto [entry, is_new] = numbers_.try_emplace(own.name, static_cast<std::uint32_t>(groups_.size()));
    if (is_new) groups_.push_back({own.name, own.description, -1, is_listed ? *own.members : Ranks{}, is_listed});
    Group& group = groups_[numbers.emplace_back(entry->second)];
    if (group.is_listed && !contains(group.members, rank)) {
      group.is_listed = false;
      std::erase_if(group.members, [&](Rank member) { return member > rank; });
    }
    if (!group.is_listed) group.members.push_back(rank);
    if (group.local_id < 0) group.local_id = own.local_id;
  }
  for (Entry& entry : dump.entries) entry.group = numbers[entry.group];
}

/// If the last ranks left no dump, only groups that are smaller than their siblings show it.
void Record::infer_world_size() {
  const auto present = static_cast<std::size_t>(ranks()) - missing().size();
  for (const auto& [kind, siblings] : splits_) {
    std::vector<std::size_t> sizes;
    for (const std::uint32_t group : siblings) {
      if (!groups_[group].is_listed) sizes.push_back(groups_[group].members.size());
    }
    if (sizes.empty()) continue;
    const std::size_t whole = std::ranges::max(sizes);
    const bool covers_all = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}) == present;
    if (covers_all && 2 * static_cast<std::size_t>(std::ranges::count(sizes, whole)) >= sizes.size() &&
        std::ranges::min(sizes) + 1 == whole)
      dumps_.resize(std::max(dumps_.size(), whole * sizes.size()));
  }
}

Ranks Record::missing() const {
  return those_of(all_ranks(ranks()), [&](Rank rank) { return !dumps_[rank]; });
}

std::string Record::describe_group(std::uint32_t group) const {
  const Group& info = groups_[group];
  const bool has_description = !info.description.empty() && info.description != "undefined";
  return fmt::format("{}group {} ({})", has_description ? info.description + ' ' : "", info.name,
                     describe_ranks(info.members));
}

std::string Record::describe_call(Rank rank, const Entry& entry) const {
  const CallSite& site = dump(rank)->site_of(entry);
  return site.source.empty() ? site.text : fmt::format("{} at {}", site.text, site.source);
}

}  // namespace faultline::flight
