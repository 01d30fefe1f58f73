// What ncclras shows: processes that are gone, and members that have launched fewer ops than others. A running job
// has the latter at any moment, so they count only if no second report shows that it has moved.
#include <fmt/core.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using explain::Activity;

/// By communicator and op.
std::map<std::pair<std::string, std::string>, std::int64_t> highest_counts(const RasReport& report) {
  std::map<std::pair<std::string, std::string>, std::int64_t> highest;
  for (const auto& [hash, communicator] : report.communicators) {
    for (const auto& [op, tallies] : communicator.counts) highest[{hash, op}] = tallies.rbegin()->first;
  }
  return highest;
}

class RasSearch {
 public:
  RasSearch(const Incident& incident, const RasReport& report, explain::JobState& state)
      : incident_(incident), processes_(incident.processes()), report_(report), state_(state) {
    for (const auto& [hash, communicator] : report.communicators) {
      for (const auto& [op, tallies] : communicator.counts) {
        for (const auto& [count, tally] : tallies) {
          for (const RasReport::Process& process : tally.listed) note(process, hash);
        }
      }
    }
    for (const RasReport::Missing& missing : report.missing) note(missing.process, missing.communicator);
  }

  void find_missing() {
    if (report_.missing.empty()) return;
    std::vector<Rank> ranks;
    std::set<std::string> hosts;
    Facts lines;
    bool is_dead = false;
    for (const RasReport::Missing& missing : report_.missing) {
      const RasReport::Process& process = missing.process;
      const Rank rank = is_rank(process.place, missing.communicator) ? process.place : rank_of(process);
      if (rank != kNoRank) ranks.push_back(rank);
      if (!process.address.empty()) hosts.insert(processes_.host_at(process.address));
      lines.insert(missing.is_dead && !is_dead ? lines.begin() : lines.end(), &missing.source);
      is_dead = is_dead || missing.is_dead;
    }
    ranks = sorted_set(std::move(ranks));
    // One process can die of its own error, but hardly all of a host at once.
    const bool is_host_dead = is_dead && ranks.size() > 1 && !hosts.empty() &&
                              processes_.on_host(*hosts.begin()) == ranks && !incident_.has(Fact::Kind::kExit);
    state_.seen.push_back({is_host_dead ? Sign::kHostGone : Sign::kNoAnswer,
                           ranks,
                           ", and NCCL's RAS counts it as dead",
                           incident_.quote(lines),
                           {hosts.begin(), hosts.end()}});
  }

  void find_laggards() {
    std::vector<Lag> lags;
    for (const auto& [hash, communicator] : report_.communicators) {
      const std::size_t first = lags.size();
      for (const auto& [op, tallies] : communicator.counts) {
        if (tallies.size() > 1) lags.push_back(lag_of(communicator, op, tallies));
      }
      if (lags.size() > first + 1) find_other_op(lags[first], lags[first + 1]);
    }
    Ranks ahead;
    Ranks behind;
    for (const Lag& lag : lags) ahead = united(ahead, lag.ahead), behind = united(behind, lag.behind);
    // The text leaves a majority unlisted, and then a rank that is behind in one group may be waiting in another.
    const bool is_clear =
        std::ranges::all_of(lags, [&](const Lag& lag) { return !lag.ahead.empty() || lag.behind == behind; });
    for (const Lag& lag : lags) {
      const Ranks waiters = !lag.ahead.empty()
                                ? lag.ahead
                                : those_of(processes_.all(), [&](Rank rank) { return !contains(behind, rank); });
      const std::string quote = incident_.quote(lag.lines);
      for (const Rank rank : waiters) {
        if (state_.ranks[rank].activity != Activity::kWaiting)
          state_.ranks[rank] = {Activity::kWaiting, lag.op, quote};
      }
      for (const Rank rank : lag.behind) {
        if (is_clear && !contains(ahead, rank) && state_.ranks[rank].activity == Activity::kUnknown)
          state_.ranks[rank] = {
              Activity::kIdle, "",
              " A running job can look the same for a moment, so check that a second report agrees."};
      }
      state_.add_wait(waiters, lag.behind, "a communicator of NCCL");
      if (lag.behind.empty() && !waiters.empty()) state_.stalled = lag.op, state_.stalled_ranks = waiters;
    }
  }

 private:
  struct Lag {
    std::string op;
    Ranks behind;
    Ranks ahead;
    Facts lines;
  };

  /// In a communicator of all ranks, a place is a rank.
  bool is_rank(int place, const std::string& hash) const {
    const auto communicator = report_.communicators.find(hash);
    return communicator != report_.communicators.end() && communicator->second.size == processes_.size() &&
           place >= 0 && place < processes_.size();
  }

  void note(const RasReport::Process& process, const std::string& hash) {
    if (!is_rank(process.place, hash) || process.address.empty()) return;
    ranks_[{process.address, process.pid}] = process.place;
    std::string& host = state_.hosts[process.place];
    if (host.empty()) host = processes_.host_at(process.address);
  }

  Rank rank_of(const RasReport::Process& process) const {
    const auto known = ranks_.find({process.address, process.pid});
    return known != ranks_.end() ? known->second
                                 : processes_.find(processes_.host_at(process.address), process.pid);
  }

  Lag lag_of(const RasReport::Communicator& communicator, const std::string& op,
             const std::map<std::int64_t, RasReport::Tally>& tallies) const {
    Lag lag{op};
    const RasReport::Tally& lowest = tallies.begin()->second;
    bool are_others_listed = true;
    for (const auto& [count, tally] : tallies) {
      lag.lines.push_back(&tally.source);
      are_others_listed = are_others_listed && (&tally == &lowest || !tally.listed.empty());
      for (const RasReport::Process& process : tally.listed) {
        if (const Rank rank = rank_of(process); rank != kNoRank)
          (&tally == &lowest ? lag.behind : lag.ahead).push_back(rank);
      }
    }
    lag.behind = sorted_set(std::move(lag.behind));
    lag.ahead = sorted_set(std::move(lag.ahead));
    if (communicator.size != processes_.size()) return lag;
    const auto all_but = [&](const Ranks& ranks) {
      return those_of(processes_.all(), [&](Rank rank) { return !contains(ranks, rank); });
    };
    if (!lag.behind.empty()) lag.ahead = all_but(lag.behind);
    if (lag.behind.empty() && are_others_listed) lag.behind = all_but(lag.ahead);
    return lag;
  }

  /// Ranks that are behind in one op and ahead in another have called the latter in its place.
  void find_other_op(const Lag& one, const Lag& other) {
    if (one.behind.empty() || one.behind != other.ahead) return;
    state_.seen.push_back(explain::weigh(
        {{.ranks = one.behind, .call = other.op, .sources = incident_.quote(one.lines)}, {one.ahead, one.op}},
        "a collective"));
  }

  const Incident& incident_;
  const Processes& processes_;
  const RasReport& report_;
  explain::JobState& state_;
  std::map<std::pair<std::string, std::int64_t>, Rank> ranks_;  ///< by address and process id
};

}  // namespace

void add_ras_reports(const Incident& incident, explain::JobState& state) {
  std::vector<const RasReport*> reports;
  for (const RasReport& report : incident.log().ras_reports) reports.push_back(&report);
  std::ranges::stable_sort(reports, {}, [](const RasReport* report) { return report->time.latest; });
  if (reports.empty() || incident.outcome() == JobOutcome::kCompleted ||
      incident.is_before_progress(reports.back()->time))
    return;
  RasSearch search(incident, *reports.back(), state);
  search.find_missing();
  const bool has_moved =
      reports.size() > 1 && highest_counts(*reports.back()) != highest_counts(**(reports.end() - 2));
  if (!has_moved && reports.back()->missing.empty()) search.find_laggards();
}

}  // namespace faultline::logs
