// Explains a stopped job, whether dumps or logs describe it. A cause that the evidence states comes first. Failing
// that, the origin is where the waits end: at a rank that waits for nobody, in a cycle, or at a rank of which
// nothing is known.
#include "faultline/detectors/explain/explain.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace faultline::explain {
namespace {

class OriginSearch {
 public:
  explicit OriginSearch(const JobState& state)
      : state_(state), graph_(state.graph), origins_(graph_.origins()), found_(heaviest_of(state.seen)) {}

  std::vector<Diagnosis> run() {
    if (std::ranges::none_of(found_, [&](const Observation& seen) { return explains_waits(seen); }))
      find_in_waits();
    else
      place_nameless_failure();
    std::vector<Diagnosis> diagnoses;
    for (Observation& seen : found_) {
      std::set<std::string> hosts(seen.hosts.begin(), seen.hosts.end());
      for (const Rank rank : hosts.empty() ? seen.ranks : Ranks{}) hosts.insert(state_.hosts[rank]);
      hosts.erase("");
      seen.hosts.assign(hosts.begin(), hosts.end());
      diagnoses.push_back(judge(seen));
    }
    return diagnoses;
  }

 private:
  /// Calls can differ and yet complete, and then a later hang has its own origin.
  bool explains_waits(const Observation& seen) const {
    return seen.sign != Sign::kCallsDiffer || graph_.waits().empty() || seen.ranks.empty() ||
           std::ranges::any_of(seen.ranks, [&](Rank rank) {
             return state_.ranks[rank].activity >= Activity::kWaiting || graph_.wait_for(rank) != nullptr;
           });
  }

  /// The last words of some process are those of the rank that has gone silent. A dump shows that a rank lives.
  void place_nameless_failure() {
    const Observation failure = found_.front();
    if (failure.sign <= Sign::kCallsDiffer || !failure.ranks.empty() || !failure.hosts.empty()) return;
    found_.clear();
    find_in_waits();
    if (found_.empty() || found_.front().ranks.empty()) return found_.assign({failure});
    if (found_.front().sign == Sign::kNoDump || state_.are_members_inferred)
      return found_.assign({{failure.sign, found_.front().ranks, failure.what, failure.sources}});
    found_.front().sources += " A process has also failed." + failure.sources;
  }

  void find_in_waits() {
    const std::size_t known = found_.size();
    const auto has_found = [&] { return found_.size() > known; };
    find_lone_callers();
    if (has_found()) return;
    const Ranks all = all_ranks(graph_.ranks());
    report(Sign::kAhead, doing(Activity::kAhead, origins_));
    report(Sign::kIdle, doing(Activity::kIdle, origins_), " while others waited for it");
    report(Sign::kGpuStopped, doing(Activity::kLeftBehind, all));
    report(Sign::kKernelQueued, doing(Activity::kNotStarted, all));
    if (!has_found()) find_cycle();
    has_found() ? mention_unseen() : find_unexplained();
  }

  Ranks doing(Activity activity, const Ranks& among) const {
    return those_of(among, [&](Rank rank) { return state_.ranks[rank].activity == activity; });
  }

  /// The wait of the smallest group, which is where a rank is missed first.
  const GroupWait* nearest_wait_for(Rank rank) const {
    const std::vector<int>& waits = graph_.waits_for(rank);
    if (waits.empty()) return nullptr;
    return &graph_.waits()[std::ranges::min(waits, {}, [&](int index) {
      return std::pair(graph_.waits()[index].awaited.size(), graph_.waits()[index].waiters.size());
    })];
  }

  /// From the origin outwards, along one path.
  std::string chain_from(const Ranks& origins) const {
    constexpr int kLongestChain = 4;
    std::string text;
    Ranks seen = origins;
    const GroupWait* const first = nearest_wait_for(origins.front());
    const GroupWait* wait = first;
    for (int link = 0; wait != nullptr && link < kLongestChain && !overlap(seen, wait->waiters); ++link) {
      text += fmt::format("{} {} {} for {} in the {} of {}", link == 0 ? " The chain of waits:" : ";",
                          describe_ranks(wait->waiters), wait->waiters.size() == 1 ? "waits" : "wait",
                          describe_ranks(wait->awaited), state_.ranks[wait->waiters.front()].call,
                          state_.groups[wait->communicator]);
      seen = united(seen, wait->waiters);
      const auto awaited =
          std::ranges::find_if(wait->waiters, [&](Rank rank) { return graph_.wait_for(rank) != nullptr; });
      wait = awaited == wait->waiters.end() ? nullptr : nearest_wait_for(*awaited);
    }
    if (text.empty()) return text;
    return fmt::format("{}. {} of {} ranks are held up.{}", text, graph_.held_up_by(origins).size(),
                       state_.ranks.size(), state_.ranks[first->waiters.front()].sign);
  }

  void report(Sign sign, const Ranks& ranks, const std::string& what = "") {
    if (!ranks.empty())
      found_.push_back({sign, ranks, what, state_.ranks[ranks.front()].sign + chain_from(ranks)});
  }

  std::string call_of(Rank rank) const {
    return fmt::format("{} in {}", state_.ranks[rank].call, state_.groups[graph_.wait_of(rank).communicator]);
  }

  /// Those who wait are the culprits if they are few, and their call is one that the job has never made there.
  void find_lone_callers() {
    const Ranks callers = those_of(all_ranks(graph_.ranks()), [&](Rank rank) { return graph_.is_waiting(rank); });
    const std::size_t idle = doing(Activity::kIdle, origins_).size();
    const Habit most = callers.size() < idle ? Habit::kNew : Habit::kLeft;
    if (callers.empty() || callers.size() > idle ||
        std::ranges::any_of(callers, [&](Rank rank) { return state_.ranks[rank].habit > most; }))
      return;
    report(Sign::kLoneCall, callers, call_of(callers.front()));
  }

  /// Those that wait for a rank that waits for them. The rest of a cycle has only been drawn in.
  Ranks core_of(const Ranks& cycle) const {
    const auto own_wait = [&](Rank rank) {
      return static_cast<int>(&graph_.wait_of(rank) - graph_.waits().data());
    };
    std::set<std::pair<int, int>> leads_to;
    for (const Rank rank : cycle) {
      for (const int wait : graph_.waits_for(rank)) leads_to.emplace(wait, own_wait(rank));
    }
    const Ranks core = those_of(cycle, [&](Rank rank) {
      return std::ranges::any_of(graph_.waits_for(rank), [&](int wait) {
        return leads_to.contains({own_wait(rank), wait});
      });
    });
    return core.empty() ? cycle : core;
  }

  void find_cycle() {
    const Ranks cycle = core_of(graph_.deadlocked());
    if (cycle.empty()) return;
    const Ranks outvoted = graph_.outvoted_in(cycle);
    if (state_.are_members_inferred && outvoted.size() != 1) return;
    // In a short buffer a rank's order of calls can be new by chance, so it counts most together with the vote.
    const auto is_new = [&](Rank rank) { return state_.ranks[rank].habit < Habit::kUnknown; };
    Ranks culprits = those_of(outvoted, is_new);
    if (culprits.empty()) culprits = those_of(cycle, is_new);
    if (culprits.empty() || culprits.size() > outvoted.size()) culprits = outvoted;
    report(Sign::kCallsDiffer, culprits,
           fmt::format("{} ranks wait for each other in a cycle, as rank {} went on to the {}", cycle.size(),
                       culprits.front(), call_of(culprits.front())));
    found_.back().is_ambiguous = culprits == cycle;
  }

  void mention_unseen() {
    const Ranks unseen = united(doing(Activity::kMissing, origins_), doing(Activity::kUnknown, origins_));
    if (unseen.empty()) return;
    found_.back().sources +=
        fmt::format(" Other waits end at {}, of which nothing is known, so a second fault may hide there.",
                    describe_ranks(unseen));
  }

  void find_unexplained() {
    const Ranks missing = doing(Activity::kMissing, origins_);
    if (!missing.empty() && 2 * missing.size() <= state_.ranks.size()) return report(Sign::kNoDump, missing);
    Observation seen{.what = "the job has failed, and the lines that could be read show no origin",
                     .sources = state_.trouble};
    if (const Ranks unseen = united(missing, doing(Activity::kUnknown, origins_)); !unseen.empty()) {
      seen.what =
          fmt::format("the waits end at {}, and nothing shows which of them had stopped and which only waited too",
                      describe_ranks(unseen));
      seen.sources = chain_from(unseen);
    } else if (const Ranks& inside = state_.stalled_ranks; !state_.stalled.empty()) {
      seen.what = fmt::format(
          "no member is known to be absent from the {}, and it has not finished on {}, so a link or a GPU among "
          "them may have failed",
          state_.stalled, describe_ranks(inside));
      seen.sources = state_.ranks[inside.front()].sign + chain_from(inside);
    } else if (state_.trouble.empty()) {
      return;
    }
    seen.sources += state_.advice;
    found_.push_back(seen);
  }

  const JobState& state_;
  const WaitGraph& graph_;
  Ranks origins_;
  Observations found_;
};

}  // namespace

std::vector<Diagnosis> diagnose(const JobState& state) { return OriginSearch(state).run(); }

}  // namespace faultline::explain
