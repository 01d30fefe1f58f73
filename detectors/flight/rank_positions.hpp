#pragma once

#include "faultline/detectors/flight/record.hpp"
#include "faultline/detectors/view/wait_graph.hpp"

namespace faultline::flight {

/// Where each rank stood when it was dumped, and whom it waited for there.
class RankPositions {
 public:
  /// A collective to which everybody has come, and which some have not finished.
  struct Stalled {
    std::uint32_t group = 0;
    Ranks inside;
    Ranks finished;
  };

  explicit RankPositions(const Record& record);

  /// The rank's oldest unfinished call, or null.
  const Entry* head(Rank rank) const { return heads_[rank]; }

  /// The sends and receives that the rank waits in.
  std::span<const Entry> posted(Rank rank) const;

  /// The peer's call that meets one of those, or null.
  const Entry* answer_to(Rank rank, const Entry& entry) const;

  const WaitGraph& graph() const { return graph_; }
  const std::vector<Stalled>& stalled() const { return stalled_; }

 private:
  enum class Progress { kUnknown, kAbsent, kInside, kFinished };

  const Entry* find_head(Rank rank) const;
  Progress progress_of(Rank rank, std::uint32_t group, std::int64_t sequence) const;
  Ranks unplaced_in(std::uint32_t group) const;
  void add_collective(std::uint32_t group, std::int64_t sequence, const Ranks& waiters);
  void add_exchange(Rank rank);

  const Record& record_;
  std::vector<std::map<std::uint32_t, const Entry*>> last_collectives_;  ///< by rank and group
  std::vector<const Entry*> heads_;
  WaitGraph graph_;
  std::vector<Stalled> stalled_;
};

}  // namespace faultline::flight
