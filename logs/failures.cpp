// Finds the processes that ended badly, and their last words. It passes on all that came before any rank gave up
// on another; `explain` knows which of them is the cause.
#include <cstring>

#include <fmt/core.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

void append(Facts& facts, const Facts& more) { facts.insert(facts.end(), more.begin(), more.end()); }

/// Those of the earliest few seconds, and all that say the same.
Facts earliest_of(Facts facts) {
  constexpr Clock kSameMoment = 5;
  if (facts.empty()) return facts;
  const Fact* first = std::ranges::min(facts, {}, [](const Fact* fact) { return fact->time.latest; });
  std::erase_if(facts, [&](const Fact* fact) {
    return fact->time.earliest > first->time.latest + kSameMoment && fact->name != first->name;
  });
  return facts;
}

std::string describe_status(std::int64_t status) {
  return status < 0 && status > -NSIG ? strsignal(static_cast<int>(-status)) : fmt::format("exit code {}", status);
}

class FailureSearch {
 public:
  FailureSearch(const Incident& incident, Observations& seen)
      : incident_(incident), processes_(incident.processes()), seen_(seen) {}

  void run() {
    find_exits();
    find_errors();
    find_failed_nodes();
    find_oom_kills();
    find_mismatches();
    note(Sign::kKilled, exits_by({SIGKILL}), ", and not by its launcher");
    if (const Facts crashed = exits_by({SIGSEGV, SIGBUS, SIGILL, SIGFPE}); !crashed.empty())
      note(Sign::kCrashed, with_last_words(crashed), describe_status(crashed.front()->number));
    find_other_exits();
  }

 private:
  void note(Sign sign, const Facts& facts, const std::string& what = "") {
    if (!facts.empty()) seen_.push_back(incident_.observe(sign, facts, what));
  }

  /// Those that their launcher did not cause. Where a launcher speaks, the scheduler only tells of its end.
  void find_exits() {
    std::set<std::pair<int, std::int64_t>> terminated;  // by stream and process id
    for (const Fact* fact : incident_.all(Kind::kTerminate)) terminated.emplace(fact->stream, fact->pid);
    const bool has_launcher = incident_.has(Kind::kExit);
    const Facts joins = incident_.all(Kind::kJoinTimeout);
    exits_ = incident_.those([&](const Fact& fact) {
      if (!joins.empty() && fact.time.earliest + 1 >= joins.front()->time.latest) return false;
      const bool is_second_hand = has_launcher && fact.kind == Kind::kEnded && fact.number > 0;
      const bool was_ended =
          fact.is_stop() || (fact.is_by({SIGKILL}) && terminated.contains({fact.stream, fact.pid}));
      return fact.is_exit() && !is_second_hand && !was_ended && !incident_.is_late(fact);
    });
  }

  Facts exits_by(std::initializer_list<int> signals) const {
    Facts exits = exits_;
    std::erase_if(exits, [&](const Fact* exit) { return !exit->is_by(signals); });
    return earliest_of(exits);
  }

  /// The first exit that `is_candidate` accepts, and all with its status.
  Facts first_exits(const auto& is_candidate) const {
    Facts exits;
    for (const Fact* exit : exits_) {
      if (is_candidate(*exit) && (exits.empty() || exit->number == exits.front()->number)) exits.push_back(exit);
    }
    return earliest_of(exits);
  }

  /// Without a rank's prefix, an error belongs to the processes that are then reported as failed.
  Facts with_their_exits(Facts errors) const {
    if (std::ranges::stable_partition(errors, [](const Fact* each) { return each->rank != kNoRank; }).size() <
        errors.size())
      return errors;
    const Fact& error = *errors.front();
    append(errors, first_exits([&](const Fact& exit) {
             return !exit.is_by({SIGKILL}) && (exit.stream != error.stream || exit.line > error.line) &&
                    exit.time.latest >= error.time.earliest;
           }));
    return errors;
  }

  void find_errors() {
    std::map<std::pair<int, Rank>, std::int64_t> first_errors;
    for (const Fact* error : incident_.all(Kind::kError)) {
      if (!incident_.is_late(*error)) first_errors.emplace(std::pair(error->stream, error->rank), error->line);
    }
    std::map<Sign, Facts> by_sign;
    for (const Fact* fact :
         incident_.those([](const Fact& each) { return each.sign && each.kind != Kind::kXid; })) {
      // A line that did not end its process must be part of one that did, or be all that a rank or the job has
      // said.
      const auto error = first_errors.find({fact->stream, fact->rank});
      const bool is_all = first_errors.empty() && (fact->rank != kNoRank || !has_waits_ || fact->is_wait());
      const bool counts = fact->kind == Kind::kError || is_all ||
                          (*fact->sign < Sign::kCallsDiffer && fact->rank != kNoRank) ||
                          (error != first_errors.end() && error->second <= fact->line);
      if (counts && !incident_.is_late(*fact)) by_sign[*fact->sign].push_back(fact);
    }
    for (const auto& [sign, errors] : by_sign) {
      const Facts lines = with_their_exits(earliest_of(errors));
      // No process has ended of it, though the launcher has told of others' ends.
      if (sign > Sign::kHostOutOfMemory && ranks_of(lines).empty() && !lines.back()->is_exit() &&
          (!ranks_of(exits_).empty() || (incident_.has(Kind::kJoinTimeout) && incident_.has(Kind::kExit))))
        continue;
      if (errors_.empty()) errors_ = lines;
      note(sign, lines);
    }
  }

  void find_failed_nodes() {
    // slurmctld's log has the whole cluster's failures.
    std::set<std::int64_t> jobs;
    for (const Fact* fact : incident_.all(Kind::kNodeFailure)) {
      if (fact->host.empty() && fact->number >= 0) jobs.insert(fact->number);
    }
    Facts facts = incident_.those([&](const Fact& fact) {
      return fact.kind == Kind::kNodeFailure &&
             (fact.number < 0 ||
              (jobs.empty() ? !processes_.is_outside_job(fact.host) : jobs.contains(fact.number)));
    });
    if (facts.empty()) return;
    std::ranges::stable_partition(facts, [](const Fact* fact) { return !fact->host.empty(); });
    Observation& failure = seen_.emplace_back(incident_.observe(Sign::kNodeFailure, facts));
    failure.ranks = processes_.on_hosts(failure.hosts);
    if (failure.hosts.empty()) failure.sources += " Its own log, such as slurmctld's, says which node.";
  }

  void find_oom_kills() {
    const Facts killed = exits_by({SIGKILL});
    Facts facts = incident_.those([&](const Fact& fact) {
      if (fact.kind != Kind::kOomKill || processes_.is_outside_job(fact.host)) return false;
      if (fact.pid < 0 || processes_.size() == 0) return true;
      // The victim may be a loader's worker, or no part of the job.
      return fact.rank != kNoRank || std::ranges::count(killed, fact.pid, &Fact::pid) > 0 ||
             (incident_.has_failed() && fact.time.earliest != kLongAgo && !incident_.is_late(fact) &&
              (fact.name.starts_with("python") || fact.name.starts_with("pt_")));
    });
    if (!facts.empty() && ranks_of(facts).empty()) append(facts, killed.empty() ? errors_ : killed);
    note(Sign::kHostOutOfMemory, facts);
  }

  /// Both sides of a difference report it, and each names one rank of the other side.
  void find_mismatches() {
    const Facts facts = incident_.all(Kind::kMismatch);
    std::map<std::string, Facts> by_peer;
    for (const Fact* fact : facts) by_peer[fact->peer].push_back(fact);
    if (by_peer.size() > 1) by_peer.erase("");
    if (by_peer.size() == 1) {
      note(Sign::kCallsDiffer, by_peer.begin()->second, "a call differs from a peer's, and either may be wrong");
      seen_.back().is_ambiguous = true;
    }
    std::vector<explain::Side> sides;
    sides.reserve(by_peer.size());
    for (const auto& [peer, lines] : by_peer) sides.push_back(incident_.side_of(lines));
    if (sides.size() > 1) seen_.push_back(weigh(std::move(sides), "this one"));
  }

  /// Puts first the last line that the processes wrote before their end, or a complaint shortly before that.
  Facts with_last_words(Facts exits) const {
    constexpr std::int64_t kNear = 40;
    const Fact& exit = *exits.front();
    const JobLog& log = incident_.log();
    const Facts lines = incident_.those([&](const Fact& fact) {
      const bool is_before = &log.file_of(fact) == &log.file_of(exit)
                                 ? fact.line <= exit.line && exit.others - fact.others < kNear
                                 : log.file_of(fact).others - fact.others < kNear;
      return fact.is_remark() && !fact.is_warning && is_before &&
             (fact.rank == kNoRank || exit.rank == kNoRank || fact.rank == exit.rank);
    });
    const auto merit = [&](const Fact* fact) {
      return std::tuple(fact->kind == Kind::kComplaint, fact->rank != kNoRank, fact->stream == exit.stream,
                        fact->line);
    };
    if (!lines.empty()) exits.insert(exits.begin(), std::ranges::max(lines, {}, merit));
    return exits;
  }

  /// Once ranks wait, an exit is news only from the one rank whose log shows no wait.
  void find_other_exits() {
    const Facts exits = first_exits([&](const Fact& exit) {
      return !has_waits_ ||
             (incident_.began_with_lost_peer() && exit.rank != kNoRank && processes_[exit.rank].has_log);
    });
    if (exits.empty() || (has_waits_ && ranks_of(exits).size() > 1) || incident_.has(Kind::kWatchdogStuck)) return;
    const Facts lines = with_last_words(exits);
    note(lines.front()->kind == Kind::kComplaint ? Sign::kLastComplaint : Sign::kExited, lines,
         describe_status(exits.front()->number));
  }

  const Incident& incident_;
  const Processes& processes_;
  Observations& seen_;
  bool has_waits_ = incident_.has_any([](const Fact& fact) { return fact.is_wait() && !fact.is_warning; });
  Facts exits_;
  Facts errors_;  ///< of the heaviest sign
};

}  // namespace

void add_failures(const Incident& incident, explain::JobState& state) {
  if (incident.has_failed() || incident.has(Kind::kOomKill)) FailureSearch(incident, state.seen).run();
}

}  // namespace faultline::logs
