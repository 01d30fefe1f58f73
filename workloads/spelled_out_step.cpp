// Turns a spelled-out step into programs. Where all ranks make all ops, they share one program. Otherwise each
// rank gets its own list of ops, and the lists are run against each other without time. That shows a step that
// would hang before anything is simulated, and tells which all-to-alls have members with different sizes.
#include "faultline/workloads/spelled_out_step.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/workloads/program_builder.hpp"

namespace faultline {
namespace {

using Kind = StepEntry::Kind;

constexpr double kMostOpsOnAllRanks = 10e6;
constexpr int kMostListedGroupsOfARank = 64;

/// An op of the unrolled step, with the `ranks` of itself and of the repeats around it.
struct UnrolledOp {
  const StepEntry* entry;
  std::vector<const Ranks*> restrictions;
  int pass = 0;  ///< of a compute

  bool is_made_by(Rank rank) const {
    return std::ranges::all_of(restrictions, [&](const Ranks* ranks) { return contains(*ranks, rank); });
  }
  bool differs_by_rank() const {
    return !restrictions.empty() || !entry->listed_group.empty() || entry->kind == Kind::kSend ||
           entry->kind == Kind::kReceive;
  }
  /// The whole step counts as one micro-batch.
  Compute compute() const { return {.time = entry->time, .pass = pass, .micro_batch = 0}; }
};

void unroll(const std::vector<StepEntry>& entries, const std::vector<const Ranks*>& around, int& pass,
            std::vector<UnrolledOp>& ops) {
  for (const StepEntry& entry : entries) {
    std::vector<const Ranks*> restrictions = around;
    if (entry.ranks) restrictions.push_back(&*entry.ranks);
    for (int i = 0; entry.kind == Kind::kRepeat && i < entry.repeat; ++i)
      unroll(entry.body, restrictions, pass, ops);
    if (entry.kind != Kind::kRepeat)
      ops.push_back({&entry, restrictions, entry.kind == Kind::kCompute ? pass++ : 0});
  }
}

Program shared_program(const std::vector<UnrolledOp>& ops, const Layout& layout) {
  ProgramBuilder builder(layout);
  for (const UnrolledOp& op : ops) {
    const StepEntry& entry = *op.entry;
    if (entry.kind == Kind::kCompute) {
      builder.add(op.compute());
    } else if (entry.signature.op == Op::kSendRecv) {
      builder.add(Exchange{slot_of(entry.group), entry.signature, +1, -1});
    } else {
      builder.add(Collective{slot_of(entry.group), entry.signature});
    }
  }
  return builder.finish();
}

class ProgramsByRank {
 public:
  ProgramsByRank(const std::vector<UnrolledOp>& ops, const Layout& layout, const Survivors& survivors)
      : layout_(layout), survivors_(survivors), ranks_(layout.ranks()) {
    if (static_cast<double>(ops.size()) * layout.ranks() > kMostOpsOnAllRanks)
      throw InputError(
          "a step whose ranks differ may have 10,000,000 ops on all ranks together; repeat less, or use fewer "
          "ranks");
    for (const UnrolledOp& op : ops) hand_out(op);
  }

  SpelledOutStep finish() && {
    run_without_time();
    std::map<Program, int> numbers;
    for (Rank rank = 0; rank < layout_.ranks(); ++rank) {
      if (ranks_[rank].ops.empty() && survivors_.losses().empty())
        throw InputError(
            fmt::format("rank {} has nothing to do in this step; give it an op, or use fewer ranks", rank));
      const auto [known, is_new] = numbers.try_emplace(program_of(rank), static_cast<int>(numbers.size()));
      if (is_new) step_.programs.push_back(known->first);
      step_.program_by_rank.push_back(known->second);
    }
    return std::move(step_);
  }

 private:
  struct RankOp {
    const UnrolledOp* op;
    int group = 0;  ///< in `groups_`
    Rank to = kNoRank;
    Rank from = kNoRank;
    int uneven = Collective::kEven;

    const Signature& signature() const { return op->entry->signature; }
  };

  struct RankOps {
    std::vector<RankOp> ops;
    std::vector<int> listed_groups;
    std::size_t next = 0;
    int open_parts = 0;  ///< of the op at `next`: a send_recv has two

    RankOp& current() { return ops[next]; }
  };

  struct Members {
    Ranks ranks;
    Ranks waiting;
  };

  /// -1 if the rank is in no such group.
  int named_group_of(Rank rank, Group group) {
    std::vector<int>& by_rank = named_groups_.try_emplace(group, layout_.ranks(), -1).first->second;
    if (by_rank[rank] >= 0) return by_rank[rank];
    for (const Rank member : groups_.emplace_back(Members{survivors_.group_of(rank, group)}).ranks)
      by_rank[member] = static_cast<int>(groups_.size()) - 1;
    return by_rank[rank];
  }

  int listed_group(const Ranks& listed) {
    const auto [known, is_new] = listed_groups_.try_emplace(listed, static_cast<int>(groups_.size()));
    if (!is_new) return known->second;
    groups_.push_back({those_of(listed, [&](Rank rank) { return survivors_.has(rank); })});
    for (const Rank rank : step_.listed_groups.emplace_back(groups_.back().ranks)) {
      ranks_[rank].listed_groups.push_back(known->second);
      if (std::ssize(ranks_[rank].listed_groups) > kMostListedGroupsOfARank)
        throw InputError(fmt::format("rank {} is in more than {} listed groups", rank, kMostListedGroupsOfARank));
    }
    return known->second;
  }

  static int member_in(const Ranks& members, Rank rank) {
    return static_cast<int>(std::ranges::lower_bound(members, rank) - members.begin());
  }

  /// A group is a ring, except for a send or a receive that all of its members make: then it is a pipeline.
  Rank peer_of(Rank rank, const UnrolledOp& op, const Ranks& members, StepEntry::Peer peer) const {
    if (peer.rank != kNoRank) {
      if (peer.rank == rank || !survivors_.has(peer.rank)) return kNoRank;
      if (contains(members, peer.rank)) return peer.rank;
      throw InputError(fmt::format("rank {} cannot reach rank {} in its group of {}", rank, peer.rank,
                                   describe_ranks(members)));
    }
    const auto size = static_cast<int>(members.size());
    const int place = member_in(members, rank) + peer.offset;
    const bool wraps = op.entry->kind == Kind::kCall || !op.restrictions.empty();
    return wraps || (place >= 0 && place < size) ? members[(place + size) % size] : kNoRank;
  }

  void hand_out(const UnrolledOp& op) {
    const StepEntry& entry = *op.entry;
    const int listed = entry.listed_group.empty() ? -1 : listed_group(entry.listed_group);
    for (Rank rank = 0; rank < layout_.ranks(); ++rank) {
      if (!survivors_.has(rank) || !op.is_made_by(rank) || (listed >= 0 && !contains(entry.listed_group, rank)))
        continue;
      RankOp own{&op};
      if (entry.kind != Kind::kCompute) {
        own.group = listed >= 0 ? listed : named_group_of(rank, entry.group);
        if (own.group < 0 || groups_[own.group].ranks.size() < 2) continue;
      }
      if (entry.kind != Kind::kCompute && entry.signature.op == Op::kSendRecv) {
        const Ranks& members = groups_[own.group].ranks;
        const bool is_both = entry.kind == Kind::kCall;
        if (entry.kind != Kind::kReceive)
          own.to = peer_of(rank, op, members, is_both ? StepEntry::Peer{.offset = +1} : entry.peer);
        if (entry.kind != Kind::kSend)
          own.from = peer_of(rank, op, members, is_both ? StepEntry::Peer{.offset = -1} : entry.peer);
        if (own.to == kNoRank && own.from == kNoRank) continue;
      }
      ranks_[rank].ops.push_back(own);
    }
  }

  void run_without_time() {
    for (Rank rank = layout_.ranks(); rank-- > 0;) ready_.push_back(rank);
    while (!ready_.empty()) {
      const Rank rank = ready_.back();
      ready_.pop_back();
      if (ranks_[rank].next < ranks_[rank].ops.size()) begin_op(rank);
    }
    for (Rank rank = 0; rank < layout_.ranks(); ++rank) {
      if (ranks_[rank].next < ranks_[rank].ops.size()) refuse_hang(rank, awaited_by(rank));
    }
  }

  void begin_op(Rank rank) {
    const RankOp op = ranks_[rank].current();
    ranks_[rank].open_parts = op.to != kNoRank && op.from != kNoRank ? 2 : 1;
    if (op.op->entry->kind == Kind::kCompute) return end_part(rank);
    if (op.to != kNoRank) post_message(op.group, rank, op.to);
    if (op.from != kNoRank) post_message(op.group, op.from, rank);
    if (op.signature().op == Op::kSendRecv) return;
    Members& group = groups_[op.group];
    group.waiting.push_back(rank);
    if (group.waiting.size() == group.ranks.size()) end_collective(group);
  }

  void end_part(Rank rank) {
    if (--ranks_[rank].open_parts > 0) return;
    ++ranks_[rank].next;
    ready_.push_back(rank);
  }

  void post_message(int group, Rank from, Rank to) {
    const auto [half, is_first] = half_posted_.emplace(group, from, to);
    if (is_first) return;
    if (ranks_[from].current().signature() != ranks_[to].current().signature()) refuse_hang(from, to);
    half_posted_.erase(half);
    end_part(from);
    end_part(to);
  }

  void end_collective(Members& group) {
    const Signature first = ranks_[group.ranks.front()].current().signature();
    std::vector<Bytes> sizes;
    for (const Rank rank : group.ranks) {
      const Signature& own = ranks_[rank].current().signature();
      if (own.op != first.op || own.type != first.type || (own.size != first.size && own.op != Op::kAllToAll))
        refuse_hang(group.ranks.front(), rank);
      sizes.push_back(own.size);
    }
    int uneven = Collective::kEven;
    if (std::ranges::count(sizes, first.size) < std::ssize(sizes)) {
      const auto [known, is_new] = uneven_numbers_.try_emplace(sizes, static_cast<int>(uneven_numbers_.size()));
      if (is_new) step_.uneven_sizes.push_back(sizes);
      uneven = known->second;
    }
    group.waiting.clear();
    for (const Rank rank : group.ranks) {
      ranks_[rank].current().uneven = uneven;
      end_part(rank);
    }
  }

  Rank awaited_by(Rank rank) {
    const RankOp& op = ranks_[rank].current();
    if (op.to != kNoRank && half_posted_.contains({op.group, rank, op.to})) return op.to;
    if (op.from != kNoRank) return op.from;
    const Ranks waiting = sorted_set(groups_[op.group].waiting);
    return *std::ranges::find_if(groups_[op.group].ranks, [&](Rank member) { return !contains(waiting, member); });
  }

  std::string describe_op_of(Rank rank) {
    if (ranks_[rank].next == ranks_[rank].ops.size()) return "has ended its step";
    const RankOp& op = ranks_[rank].current();
    const std::string size = fmt::format("{} ({})", to_string(op.signature().size), name_of(op.signature().type));
    if (op.op->entry->kind == Kind::kSend) return fmt::format("sends {} to rank {}", size, op.to);
    if (op.op->entry->kind == Kind::kReceive) return fmt::format("receives {} from rank {}", size, op.from);
    return fmt::format("is in the {} among {}", to_string(op.signature()),
                       describe_ranks(groups_[op.group].ranks));
  }

  [[noreturn]] void refuse_hang(Rank rank, Rank other) {
    throw InputError(
        fmt::format("this step would hang: rank {} {}, but rank {} {}; make their calls match, and rehearse a "
                    "hang with a fault",
                    rank, describe_op_of(rank), other, describe_op_of(other)));
  }

  Program program_of(Rank rank) const {
    ProgramBuilder builder(layout_);
    const std::vector<int>& listed = ranks_[rank].listed_groups;
    for (const RankOp& op : ranks_[rank].ops) {
      const StepEntry& entry = *op.op->entry;
      if (entry.kind == Kind::kCompute) {
        builder.add(op.op->compute());
        continue;
      }
      const int slot =
          entry.listed_group.empty()
              ? slot_of(entry.group)
              : slot_of_listed_group(static_cast<int>(std::ranges::find(listed, op.group) - listed.begin()));
      const Ranks& members = groups_[op.group].ranks;
      const auto offset_to = [&](Rank peer) {
        return peer == kNoRank ? 0 : member_in(members, peer) - member_in(members, rank);
      };
      if (entry.signature.op == Op::kSendRecv) {
        builder.add(Exchange{slot, entry.signature, offset_to(op.to), offset_to(op.from)});
      } else {
        builder.add(Collective{.slot = slot, .signature = entry.signature, .uneven = op.uneven});
      }
    }
    return builder.finish();
  }

  const Layout& layout_;
  const Survivors& survivors_;
  std::vector<RankOps> ranks_;
  std::vector<Members> groups_;
  std::map<Group, std::vector<int>> named_groups_;
  std::map<Ranks, int> listed_groups_;
  std::map<std::vector<Bytes>, int> uneven_numbers_;
  std::vector<Rank> ready_;
  std::set<std::tuple<int, Rank, Rank>> half_posted_;  ///< messages by group, sender and receiver
  SpelledOutStep step_;
};

}  // namespace

SpelledOutStep spell_out(const Workload& workload, const Survivors& survivors) {
  std::vector<UnrolledOp> ops;
  int pass = 0;
  unroll(workload.step, {}, pass, ops);
  if (std::ranges::any_of(ops, &UnrolledOp::differs_by_rank))
    return ProgramsByRank(ops, workload.layout, survivors).finish();
  SpelledOutStep step{{shared_program(ops, workload.layout)}};
  if (step.programs.front().empty())
    throw InputError(
        "the step takes no time, as its groups have one rank each; add a compute op or use a larger group");
  return step;
}

}  // namespace faultline
