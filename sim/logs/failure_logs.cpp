// Plays a stopped job on to its end. A process that fails takes its host with it, since torchrun ends the others
// there. Ranks that wait for that host then lose their connections and fail in turn. Whoever is not reached so
// waits for the watchdog, which aborts the process a minute after its timeout.
#include "faultline/sim/logs/failure_logs.hpp"

#include <algorithm>
#include <csignal>
#include <set>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/sim/logs/host_log.hpp"

namespace faultline::sim {
namespace {

// Assumptions, chosen to make logs as untidy as real ones.
constexpr double kLostLines = 0.03;
constexpr double kHostsWithOldErrors = 0.2;
constexpr double kJobsWithNcclInfo = 0.5;
constexpr double kGpuHangsWithXid = 0.5;

constexpr Duration kRetriesTake = 30s;
constexpr Duration kDumpTakes = 60s;

enum class Draw { kVerbose = -1, kXid = -2, kOldErrors = -3, kDelay = -4 };

class Failure {
 public:
  Failure(const FlightDumps& dumps, const Ending& ending)
      : manifest_(dumps.manifest),
        dumps_(dumps),
        ending_(ending),
        random_(ending.seed, RandomSource::kLogs),
        ends_(manifest_.hosts.size()) {
    const bool is_verbose = random_.uniform(Draw::kVerbose) < kJobsWithNcclInfo;
    for (int host = 0; host < std::ssize(manifest_.hosts); ++host) logs_.emplace_back(manifest_, host, is_verbose);
    for (const auto& [state, recorder] : dumps.ranks) {
      stopped_at_ = std::max(stopped_at_, recorder->moved_at());
      steps_ = std::max(steps_, state.steps);
      absent_ +=
          state.calls == 0 && ending.conditions.contains(state.rank) && ending.conditions.at(state.rank).stalled
              ? 1
              : 0;
    }
    for (Rank rank = 0; rank < manifest_.rank_count(); ++rank) log_of(rank).add_rank(rank);
  }

  void write(const std::filesystem::path& folder) {
    add_old_errors();
    absent_ > 0 ? fail_to_start() : fail_later();
    for (std::size_t host = 0; host < logs_.size(); ++host) {
      if (ends_[host].at != kNever) logs_[host].end(ends_[host].rank, ends_[host].at, ends_[host].status);
      logs_[host].write(folder, random_, kLostLines);
    }
  }

 private:
  struct End {
    Duration at = kNever;
    Rank rank = kNoRank;
    int status = 0;
  };

  int host_of(Rank rank) const { return manifest_.ranks[rank].host; }
  HostLog& log_of(Rank rank) { return logs_[host_of(rank)]; }
  Duration delay_of(Rank rank, Duration most) const { return scaled(most, random_.uniform(Draw::kDelay, rank)); }

  /// Only a host's first failure counts.
  bool fail(Rank rank, Duration at, int status) {
    End& end = ends_[host_of(rank)];
    if (end.at <= at) return false;
    end = {at, rank, status};
    return true;
  }

  void add_old_errors() {
    for (HostLog& log : logs_) {
      if (log.ranks().empty() || random_.uniform(Draw::kOldErrors, log.ranks().front()) >= kHostsWithOldErrors)
        continue;
      log.xid(log.ranks().front(), -72h, 43);
      log.xid(log.ranks().back(), -48h, 79);
      log.caught_exception(log.ranks().back(), 0s);
      if (absent_ == 0) log.port_event(log.ranks().front(), stopped_at_ / 2, 0, "client reregistration");
    }
  }

  void fail_to_start() {
    for (const auto& [state, recorder] : dumps_.ranks) {
      if (state.calls == 0 && ending_.conditions.contains(state.rank)) continue;
      const Duration at = kWatchdogTimeout + (state.rank == 0 ? 0s : 1s + delay_of(state.rank, 1s));
      log_of(state.rank).join_timeout(state.rank, at, absent_);
      fail(state.rank, at + 500ms, 1);
    }
  }

  void fail_later() {
    for (Rank rank = 0; rank < manifest_.rank_count(); ++rank) log_of(rank).start(rank);
    for (std::uint64_t step = 1; step <= steps_; step *= 2)
      logs_.front().step(stopped_at_ * static_cast<std::int64_t>(step) / static_cast<std::int64_t>(steps_ + 1),
                         step);
    for (const auto& [rank, condition] : ending_.conditions) show_fault(rank, condition);
    for (const auto& [state, recorder] : dumps_.ranks) run_out_of_retries(state);
    spread_failures();
    time_out();
  }

  void show_fault(Rank rank, const Condition& condition) {
    HostLog& log = log_of(rank);
    if (condition.raises) log.exception(rank, stopped_at_, condition.lacks_memory);
    if (condition.raises || condition.dead) fail(rank, stopped_at_ + 1s, condition.dead ? -SIGKILL : 1);
    if (condition.gpu_hangs && random_.uniform(Draw::kXid, rank) < kGpuHangsWithXid)
      log.xid(rank, stopped_at_, 119);
    if (condition.port(Transport::kNvlink).shows_down) log.xid(rank, stopped_at_, 74);
    if (!condition.port(Transport::kNic).shows_down) return;
    for (const Rank neighbour : log.ranks())
      log.port_event(neighbour, stopped_at_, manifest_.ranks[rank].nic, "port error");
  }

  bool is_cut_off(Rank rank) const {
    const auto condition = ending_.conditions.find(rank);
    return condition != ending_.conditions.end() && condition->second.port(Transport::kNic).share == 0;
  }

  void run_out_of_retries(const Report& state) {
    for (const CommunicatorReport& op : state.communicators) {
      for (const Lane& lane : op.lanes) {
        if (lane.transport != Transport::kNic || lane.peer == kNoRank ||
            lane.counters.sends_started == lane.counters.sends_done ||
            (!is_cut_off(state.rank) && !is_cut_off(lane.peer)))
          continue;
        const Duration at = stopped_at_ + kRetriesTake + delay_of(state.rank, 2s);
        log_of(state.rank).retries_exceeded(state.rank, at, lane.peer);
        log_of(state.rank).abort(state.rank, at + kDumpTakes);
        fail(state.rank, at + kDumpTakes + 1s, -SIGABRT);
        return;
      }
    }
  }

  /// Hosts end in the order of time, and each fails the ranks that have a receive or a send open with it.
  void spread_failures() {
    std::multimap<int, std::pair<Rank, Rank>> waiters;  // by the host that they wait for: the rank, and its peer
    for (const auto& [state, recorder] : dumps_.ranks) {
      for (const CommunicatorReport& op : state.communicators) {
        for (const Lane& lane : op.lanes) {
          if (op.is_open() && lane.peer != kNoRank && host_of(lane.peer) != host_of(state.rank))
            waiters.insert({host_of(lane.peer), {state.rank, lane.peer}});
        }
      }
    }
    std::set<std::pair<Duration, int>> ending;
    for (int host = 0; host < std::ssize(ends_); ++host) ending.emplace(ends_[host].at, host);
    while (!ending.empty() && ending.begin()->first != kNever) {
      const auto [ended_at, host] = ending.extract(ending.begin()).value();
      for (auto [waiter, end] = waiters.equal_range(host); waiter != end; ++waiter) {
        const auto [rank, peer] = waiter->second;
        const Duration at = ended_at + 1s + delay_of(rank, 4s);
        const Duration before = ends_[host_of(rank)].at;
        if (!fail(rank, at + 1s, -SIGABRT)) continue;
        ending.erase({before, host_of(rank)});
        ending.emplace(at + 1s, host_of(rank));
        log_of(rank).peer_closed(rank, at, peer);
        log_of(rank).abort(rank, at);
      }
    }
  }

  /// Each group has its own watchdog, whose time runs from when the oldest unfinished call was enqueued.
  void time_out() {
    std::pair<Duration, Rank> first(kNever, kNoRank);
    for (const auto& [state, recorder] : dumps_.ranks) {
      for (const FlightRecorder::Entry& call : recorder->entries()) {
        const CommunicatorReport& op = state.communicators[call.slot];
        const Duration at = call.at + kWatchdogTimeout + delay_of(state.rank, 100ms);
        if (call.issued != op.completed + 1 || at > ends_[host_of(state.rank)].at) continue;
        log_of(state.rank).timeout(state.rank, at, op.id, call);
        fail(state.rank, at + kDumpTakes + 1s, -SIGABRT);
        first = std::min(first, {at, state.rank});
      }
    }
    for (const auto& [state, recorder] : dumps_.ranks) {
      if (first.second != kNoRank && state.rank != first.second)
        log_of(state.rank).dump_signal(state.rank, first.first + delay_of(state.rank, 1s), first.second);
    }
  }

  const Manifest& manifest_;
  const FlightDumps& dumps_;
  const Ending& ending_;
  RandomStream random_;
  std::vector<HostLog> logs_;
  std::vector<End> ends_;  ///< by host
  Duration stopped_at_{};
  std::uint64_t steps_ = 0;
  int absent_ = 0;  ///< ranks that never joined
};

}  // namespace

void write_failure_logs(const std::filesystem::path& folder, const FlightDumps& dumps, const Ending& ending) {
  if (dumps.ranks.empty()) return;
  prepare_folder(folder);
  Failure(dumps, ending).write(folder);
}

}  // namespace faultline::sim
