#pragma once

#include <unordered_map>

#include "faultline/detectors/flight/folder.hpp"

namespace faultline::flight {

/// All ranks' dumps, joined by their groups. An entry's `group` is an index into `groups()` here.
class Record {
 public:
  struct Group {
    std::string name;
    std::string description;
    std::int64_t local_id = -1;
    Ranks members;
    bool is_listed = false;  ///< otherwise its members are those who have entries for it, and may be more
  };

  explicit Record(std::vector<std::optional<Dump>> dumps);

  int ranks() const { return static_cast<int>(dumps_.size()); }
  const std::vector<Group>& groups() const { return groups_; }

  /// Null for a rank that left none.
  const Dump* dump(Rank rank) const { return dumps_[rank] ? &*dumps_[rank] : nullptr; }
  Ranks missing() const;

  /// Empty for a rank that left no dump.
  std::span<const Entry> entries(Rank rank) const {
    return dumps_[rank] ? dumps_[rank]->entries : std::span<const Entry>();
  }

  /// Groups that look like parts of one split of the job, this one included.
  const std::vector<std::uint32_t>& siblings_of(std::uint32_t group) const {
    return splits_.at({groups_[group].description, groups_[group].local_id});
  }

  /// The other end of a send or a receive, or kNoRank.
  Rank peer_of(Rank rank, const Entry& entry) const;

  /// "tp group 3 (ranks 4, 5)".
  std::string describe_group(std::uint32_t group) const;

  /// "all_reduce of 4096 Float at train.py:65".
  std::string describe_call(Rank rank, const Entry& entry) const;

 private:
  void join(Rank rank, Dump& dump);
  void infer_world_size();
  void settle_sends();

  std::vector<std::optional<Dump>> dumps_;
  std::vector<Group> groups_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::map<std::pair<std::string, std::int64_t>, std::vector<std::uint32_t>> splits_;
};

}  // namespace faultline::flight
