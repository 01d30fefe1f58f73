// Finds the origin of a hang in flight-recorder dumps. Each rank stands at its oldest unfinished call and waits
// for the members who have not come to it. The origin is a rank that waits for nobody, a cycle of waits, or a rank
// without a dump.
#include <algorithm>

#include <fmt/core.h>

#include "faultline/detectors/flight/analysis.hpp"
#include "faultline/detectors/flight/rank_positions.hpp"

namespace faultline::flight {
namespace {

using analyzer::GroupWait;

class HangSearch {
 public:
  explicit HangSearch(const Record& record) : record_(record), positions_(record), graph_(positions_.graph()) {}

  std::vector<Diagnosis> run(const Ranks& explained) {
    // Whoever waits for a rank that is out of step, or is awaited by it, is explained by that.
    if (std::ranges::any_of(explained, [&](Rank rank) {
          return positions_.head(rank) != nullptr || graph_.wait_for(rank) != nullptr;
        }))
      return {};
    const Ranks origins = graph_.origins();
    find_idle(origins);
    find_stopped_gpus(origins);
    if (found_.empty()) find_cycle();
    // A dump may be missing for many reasons, so it is blamed only when nothing else is.
    if (!found_.empty()) mention_missing(origins);
    if (found_.empty()) find_missing(origins);
    if (found_.empty()) find_stalled_op(origins);
    return std::move(found_);
  }

 private:
  std::string call_of(Rank rank) const { return record_.describe_call(rank, *positions_.head(rank)); }

  /// The wait of the smallest group, which is where a rank is missed first.
  const GroupWait* nearest_wait_for(Rank rank) const {
    const GroupWait* nearest = nullptr;
    const auto size_of = [&](const GroupWait& wait) {
      return std::pair(wait.awaited.size(), record_.groups()[wait.communicator].members.size());
    };
    for (const GroupWait& wait : graph_.waits()) {
      if (contains(wait.awaited, rank) && (nearest == nullptr || size_of(wait) < size_of(*nearest)))
        nearest = &wait;
    }
    return nearest;
  }

  /// From the origin outwards, along one path.
  std::string chain_from(const Ranks& origins) const {
    constexpr int kLongestChain = 4;
    std::string text;
    Ranks seen = origins;
    const GroupWait* wait = nearest_wait_for(origins.front());
    for (int link = 0; wait != nullptr && link < kLongestChain && !overlap(seen, wait->waiters); ++link) {
      text += fmt::format("{} {} {} for {} in the {} of {}", link == 0 ? " The chain of waits:" : ";",
                          describe_ranks(wait->waiters), wait->waiters.size() == 1 ? "waits" : "wait",
                          describe_ranks(wait->awaited), call_of(wait->waiters.front()),
                          record_.describe_group(wait->communicator));
      seen = united(seen, wait->waiters);
      const auto awaited =
          std::ranges::find_if(wait->waiters, [&](Rank rank) { return graph_.wait_for(rank) != nullptr; });
      wait = awaited == wait->waiters.end() ? nullptr : nearest_wait_for(*awaited);
    }
    return text.empty() ? text
                        : fmt::format("{}. {} of {} ranks are held up.", text, graph_.held_up_by(origins).size(),
                                      record_.ranks());
  }

  void report(FaultClass fault_class, Component component, Action action, const Ranks& ranks,
              const std::string& what) {
    if (!ranks.empty()) found_.push_back({fault_class, ranks, component, action, what + chain_from(ranks)});
  }

  /// Whether it has made a call or two more than its waiter in groups of one kind, which no rank that merely
  /// stopped has.
  bool has_overtaken(Rank rank) const {
    constexpr std::int64_t kMostAhead = 2;
    const GroupWait& wait = *nearest_wait_for(rank);
    const Rank waiter = wait.waiters.front();
    const auto counts_of = [&](Rank member) {
      std::map<std::pair<std::string, std::int64_t>, std::int64_t> counts;
      for (const Entry& entry : record_.dump(member)->entries) {
        const Record::Group& group = record_.groups()[entry.group];
        if (entry.is_collective) counts[{group.description, group.local_id}] = entry.sequence;
      }
      return counts;
    };
    const auto theirs = counts_of(waiter);
    return positions_.head(waiter)->is_collective && std::ranges::any_of(counts_of(rank), [&](const auto& own) {
             const auto like = theirs.find(own.first);
             return like != theirs.end() && own.second > like->second && own.second - like->second <= kMostAhead;
           });
  }

  void find_idle(const Ranks& origins) {
    Ranks idle = those_of(
        origins, [&](Rank rank) { return record_.dump(rank) != nullptr && positions_.head(rank) == nullptr; });
    const Ranks skippers = those_of(idle, [&](Rank rank) { return has_overtaken(rank); });
    report(FaultClass::kH2, Component::kSoftware, Action::kFixCode, skippers,
           fmt::format("The calls of {} are behind in one group and ahead in another, so one was left out.",
                       describe_ranks(skippers)));
    std::erase_if(idle, [&](Rank rank) { return contains(skippers, rank); });
    if (idle.empty()) return;
    const std::vector<Entry>& entries = record_.dump(idle.front())->entries;
    report(FaultClass::kH1, Component::kHost, Action::kDrain, idle,
           fmt::format("All calls of {} have finished, and the next was never made{}; take a stack trace there "
                       "(data loader, lock, storage).",
                       describe_ranks(idle),
                       entries.empty() ? ""
                                       : fmt::format(". The last on rank {} was {}", idle.front(),
                                                     record_.describe_call(idle.front(), entries.back()))));
    if (idle.size() > 1 && record_.dump(idle.front())->is_of_gloo)
      found_.back().evidence += " Gloo records no send or receive, so some of these may only be waiting in one.";
  }

  void find_stopped_gpus(const Ranks& origins) {
    Ranks stopped;
    std::string sign;
    for (const auto& [group, inside, finished] : positions_.stalled()) {
      const Ranks unstarted =
          those_of(inside, [&](Rank rank) { return positions_.head(rank)->state == Entry::State::kScheduled; });
      const bool others_started = unstarted.size() < inside.size();
      // If most are stuck too, a broken link may have let just a few get through.
      const Ranks laggards = finished.size() >= inside.size() ? inside : (others_started ? unstarted : Ranks{});
      if (laggards.empty() || (!others_started && !overlap(laggards, origins))) continue;
      stopped = united(stopped, laggards);
      if (sign.empty())
        sign = fmt::format("the {} of {} is still queued on rank {}, though other members have {} it",
                           call_of(laggards.front()), record_.describe_group(group), laggards.front(),
                           finished.empty() ? "started" : "finished");
    }
    report(FaultClass::kH3, Component::kGpu, Action::kDrain, stopped,
           fmt::format("The GPU of {} has stopped: {}; look for Xid errors.", describe_ranks(stopped), sign));
  }

  void find_cycle() {
    const Ranks cycle = graph_.deadlocked();
    if (cycle.empty()) return;
    Ranks outvoted = cycle;
    for (const GroupWait& wait : graph_.waits()) {
      const bool is_majority =
          wait.waiters.size() > wait.awaited.size() && std::ranges::includes(cycle, wait.awaited);
      if (is_majority && overlap(wait.waiters, cycle) && wait.awaited.size() < outvoted.size())
        outvoted = wait.awaited;
    }
    // In a short buffer a rank's order of calls can be new by chance, so it counts most together with the vote.
    const auto is_new = [&](Rank rank) { return !follows_habit(*record_.dump(rank), *positions_.head(rank)); };
    Ranks culprits = those_of(outvoted, is_new);
    if (culprits.empty()) culprits = those_of(cycle, is_new);
    if (culprits.empty() || culprits.size() > outvoted.size()) culprits = outvoted;
    const Rank first = culprits.front();
    report(
        FaultClass::kH2, Component::kSoftware, Action::kFixCode, culprits,
        fmt::format("{} ranks wait for each other in a cycle, so their calls are in different orders. Rank {} "
                    "is in the {} of {}.",
                    cycle.size(), first, call_of(first), record_.describe_group(positions_.head(first)->group)));
    found_.back().is_ambiguous = culprits == cycle;
  }

  Ranks without_dump(const Ranks& ranks) const {
    return those_of(ranks, [&](Rank rank) { return record_.dump(rank) == nullptr; });
  }

  void mention_missing(const Ranks& origins) {
    const Ranks missing = without_dump(origins);
    if (missing.empty()) return;
    found_.back().evidence +=
        fmt::format(" Other waits end at {}, without a dump, so a second fault may hide there or at {}.",
                    describe_ranks(missing), describe_ranks(nearest_wait_for(missing.front())->waiters));
  }

  void find_missing(const Ranks& origins) {
    const Ranks missing = without_dump(origins);
    report(FaultClass::kH3, Component::kHost, Action::kDrain, missing,
           fmt::format("There is no dump from {}, and all other waits end there: the process is dead or frozen, "
                       "or its dump was not collected.",
                       describe_ranks(missing)));
  }

  void find_stalled_op(const Ranks& origins) {
    const std::vector<RankPositions::Stalled>& stalled = positions_.stalled();
    auto op = std::ranges::find_if(
        stalled, [&](const RankPositions::Stalled& each) { return overlap(each.inside, origins); });
    if (op == stalled.end())
      op = std::ranges::find_if(stalled, [](const RankPositions::Stalled& each) { return each.finished.empty(); });
    const Ranks inside = op == stalled.end() ? origins : op->inside;
    if (inside.empty()) return;
    found_.push_back({.evidence = fmt::format("All members have come to the {} of {}, and it has not finished on "
                                              "{}. A link or a GPU among them has failed, or the job was still "
                                              "running when it was dumped. With TORCH_NCCL_ENABLE_TIMING=1 the "
                                              "dumps show whose kernel has started.{}",
                                              call_of(inside.front()),
                                              record_.describe_group(positions_.head(inside.front())->group),
                                              describe_ranks(inside), chain_from(inside))});
  }

  const Record& record_;
  RankPositions positions_;
  const analyzer::WaitGraph& graph_;
  std::vector<Diagnosis> found_;
};

}  // namespace

std::vector<Diagnosis> find_hangs(const Record& record, const Ranks& explained) {
  return HangSearch(record).run(explained);
}

}  // namespace faultline::flight
