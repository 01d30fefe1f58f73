#pragma once

#include <numeric>
#include <optional>

#include "faultline/core/names.hpp"
#include "faultline/core/ranks.hpp"

namespace faultline {

/// The kinds of process group. Dense gradients are summed over `dp_cp`, and an expert's over `expert_dp`: the
/// ranks that hold the same experts. HSDP divides `dp_cp` into `dp_shard`, which shares one copy, and
/// `dp_replicate`, which holds the same shard.
enum class Group : std::uint8_t { kWorld, kTp, kCp, kEp, kDp, kPp, kDpCp, kExpertDp, kDpShard, kDpReplicate };
constexpr auto names_of(Group) {
  return name_list("world", "tp", "cp", "ep", "dp", "pp", "dp_cp", "expert_dp", "dp_shard", "dp_replicate");
}
constexpr std::size_t kProcessGroups = names_of(Group{}).size();

// While a program is being built, its slots mean the same for all ranks. The named groups come first, and then the
// groups that a step lists. A legacy process group owns a second communicator, for its sends and receives.
constexpr int kNamedSlots = 2 * kProcessGroups;

constexpr int slot_of(Group group) { return static_cast<int>(group); }
constexpr int slot_of_listed_group(int number) { return kNamedSlots + 2 * number; }
constexpr int second_slot_of(int slot) { return slot + (slot < kNamedSlots ? int{kProcessGroups} : 1); }
constexpr int first_slot_of(int slot) { return slot < kNamedSlots ? slot % int{kProcessGroups} : slot - slot % 2; }

/// Absent for a listed group.
constexpr std::optional<Group> group_in(int slot) {
  return slot < kNamedSlots ? std::optional(static_cast<Group>(first_slot_of(slot))) : std::nullopt;
}

/// How ranks are laid out: tp varies fastest, then cp, dp and pp. An ep group is `ep` neighbouring dp replicas.
struct Layout {
  int tp = 1;
  int cp = 1;
  int ep = 1;
  int dp = 1;
  int pp = 1;
  int shard = 0;              ///< replicas that share one copy of the state; 0 for all
  bool is_ep_folded = false;  ///< an ep group is then `ep` neighbouring ranks, and tp does not split an expert

  bool is_hybrid() const { return shard > 0 && shard < dp; }
  /// So many neighbouring replicas need each other's experts or shards, and so are lost together.
  int coupled_replicas() const {
    return std::lcm(is_ep_folded ? std::lcm(ep, tp * cp) / (tp * cp) : ep, is_hybrid() ? shard : 1);
  }

  int ranks() const { return tp * cp * dp * pp; }
  int replica_of(Rank rank) const { return rank / (tp * cp) % dp; }
  int stage_of(Rank rank) const { return rank / (tp * cp * dp); }

  int size_of(Group group) const;
  Ranks group_of(Rank rank, Group group) const;
};

}  // namespace faultline
