#include <algorithm>

#include <fmt/core.h>

#include "faultline/detectors/flight/analysis.hpp"

namespace faultline::flight {
namespace {

using explain::Activity;

/// Whether an idle rank has made a call or two more than its waiter in groups of one kind, which no rank that
/// merely stopped has.
bool has_overtaken(const Record& record, const RankPositions& positions, Rank rank) {
  constexpr std::int64_t kMostAhead = 2;
  const WaitGraph& graph = positions.graph();
  if (graph.waits_for(rank).empty()) return false;
  const int nearest = std::ranges::min(graph.waits_for(rank), {}, [&](int index) {
    const GroupWait& wait = graph.waits()[index];
    return std::pair(wait.awaited.size(), record.groups()[wait.communicator].members.size());
  });
  const Rank waiter = graph.waits()[nearest].waiters.front();
  const auto counts_of = [&](Rank member) {
    std::map<std::pair<std::string, std::int64_t>, std::int64_t> counts;
    for (const Entry& entry : record.dump(member)->entries) {
      const Record::Group& group = record.groups()[entry.group];
      if (entry.is_collective) counts[{group.description, group.local_id}] = entry.sequence;
    }
    return counts;
  };
  const auto theirs = counts_of(waiter);
  return positions.head(waiter)->is_collective && std::ranges::any_of(counts_of(rank), [&](const auto& own) {
           const auto like = theirs.find(own.first);
           return like != theirs.end() && own.second > like->second && own.second - like->second <= kMostAhead;
         });
}

explain::RankStatus status_of(const Record& record, const RankPositions& positions, Rank rank) {
  const Dump* dump = record.dump(rank);
  if (dump == nullptr) return {Activity::kMissing};
  if (const Entry* head = positions.head(rank))
    return {Activity::kWaiting, record.describe_call(rank, *head), "", habit_of(*dump, *head)};
  if (has_overtaken(record, positions, rank)) return {Activity::kAhead};
  std::string sign;
  if (!dump->entries.empty())
    sign = fmt::format(" The last call of rank {} was {}, and it finished.", rank,
                       record.describe_call(rank, dump->entries.back()));
  if (dump->is_of_gloo)
    sign += " Up to PyTorch 2.15 Gloo records no send or receive, so a rank may only be waiting in one.";
  return {Activity::kIdle, "", sign};
}

/// In an op to which all have come, some may not have got as far as the others.
void mark_queued(const RankPositions& positions, explain::JobState& state) {
  const Ranks origins = positions.graph().origins();
  for (const auto& [group, inside, finished] : positions.stalled()) {
    const Ranks unstarted =
        those_of(inside, [&](Rank rank) { return positions.head(rank)->state == Entry::State::kScheduled; });
    const bool others_started = unstarted.size() < inside.size();
    // If most are stuck too, a broken link may have let just a few get through.
    const bool are_left_behind = finished.size() >= inside.size();
    const Ranks laggards = are_left_behind ? inside : (others_started ? unstarted : Ranks{});
    if (laggards.empty() || (!others_started && !overlap(laggards, origins))) continue;
    for (const Rank rank : laggards) {
      explain::RankStatus& status = state.ranks[rank];
      status.activity = finished.empty() ? Activity::kNotStarted : Activity::kLeftBehind;
      status.sign = fmt::format(" The {} of {} is still queued on rank {}, though other members have {} it.",
                                status.call, state.groups[group], rank, finished.empty() ? "started" : "finished");
    }
    state.graph.add({those_of(inside, [&](Rank rank) { return !contains(laggards, rank); }), laggards,
                     static_cast<int>(group)});
  }
}

void note_stalled_op(const RankPositions& positions, explain::JobState& state) {
  const std::vector<RankPositions::Stalled>& stalled = positions.stalled();
  const Ranks origins = positions.graph().origins();
  auto op = std::ranges::find_if(
      stalled, [&](const RankPositions::Stalled& each) { return overlap(each.inside, origins); });
  if (op == stalled.end())
    op = std::ranges::find_if(stalled, [](const RankPositions::Stalled& each) { return each.finished.empty(); });
  if (op == stalled.end()) return;
  state.stalled_ranks = op->inside;
  state.stalled = fmt::format("{} of {}", state.ranks[op->inside.front()].call, state.groups[op->group]);
  state.advice =
      " The job may also have been running when it was dumped. With TORCH_NCCL_ENABLE_TIMING=1 the dumps show "
      "whose kernel has started, and the job's logs may show a port or a GPU.";
}

}  // namespace

explain::JobState state_of(const Record& record) {
  const RankPositions positions(record);
  explain::JobState state(record.ranks());
  state.graph = positions.graph();
  for (std::uint32_t group = 0; group < record.groups().size(); ++group)
    state.groups.push_back(record.describe_group(group));
  for (Rank rank = 0; rank < record.ranks(); ++rank) state.ranks[rank] = status_of(record, positions, rank);
  mark_queued(positions, state);
  state.advice = " The dumps or the logs of those ranks would decide it.";
  note_stalled_op(positions, state);
  add_mismatches(record, positions, state);

  if (const Ranks missing = record.missing(); !missing.empty())
    state.warnings.push_back("there is no dump from " + describe_ranks(missing));
  if (std::ranges::all_of(record.groups(), [](const Record::Group& group) { return group.local_id < 0; }))
    state.warnings.emplace_back(
        "the dumps have no entries; set TORCH_FR_BUFFER_SIZE=2000 in the job, or TORCH_NCCL_TRACE_BUFFER_SIZE in "
        "older releases. Gloo records no send or receive");
  return state;
}

}  // namespace faultline::flight
