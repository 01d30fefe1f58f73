#include "faultline/logs/incident.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

// In seconds. Hosts' clocks differ a little, and a job prints on for a moment after one of its ranks has failed.
constexpr Clock kSkew = 3;
constexpr Clock kLastOutput = 60;

// One failure's lines can be this far apart, beyond the timeout that separates its cause from its effect.
constexpr Clock kLongestPause = 900;
constexpr Clock kUsualTimeout = 600;

bool is_of_kernel(const Fact& fact) {
  return fact.kind == Kind::kXid || (fact.kind == Kind::kOomKill && fact.pid >= 0);
}

int attempt_in(const std::string& name) {
  static const RE2 kAttempt(R"((?:^|/)attempt_(\d{1,6})/)", RE2::Latin1);
  int attempt = -1;
  RE2::PartialMatch(name, kAttempt, &attempt);
  return attempt;
}

}  // namespace

Ranks ranks_of(const Facts& facts) {
  std::vector<Rank> ranks;
  for (const Fact* fact : facts) {
    if (fact->rank != kNoRank) ranks.push_back(fact->rank);
  }
  return sorted_set(std::move(ranks));
}

Incident::Incident(const JobLog& log, const Processes& processes)
    : log_(log), processes_(processes), waits_(processes.size()) {
  for (const Fact& fact : log.facts) facts_.push_back(&fact);
  const auto errors = [&] {
    return those([](const Fact& fact) { return fact.is_wait() || fact.kind == Kind::kExit; }).size();
  };
  outlived_errors_ = errors();
  drop_earlier_attempts();
  drop_outlived();
  drop_earlier_trouble();
  outlived_errors_ -= errors();

  const Fact* first_timeout = nullptr;
  const Fact* first_loss = nullptr;
  for (const Fact* fact : those(std::mem_fn(&Fact::is_wait))) {
    first_wait_ = std::min(first_wait_, fact->time.latest);
    if (fact->rank != kNoRank && waits_[fact->rank] == nullptr) waits_[fact->rank] = fact;
    if (fact->kind == Kind::kAborting) continue;
    const Fact*& first = fact->kind <= Kind::kJoinTimeout ? first_timeout : first_loss;
    if (first == nullptr || fact->time.latest < first->time.latest) first = fact;
  }
  began_with_lost_peer_ = first_loss != nullptr && (first_timeout == nullptr || first_loss->time.latest + kSkew <
                                                                                    first_timeout->time.earliest);

  const Facts cancels = all(Kind::kCancelled);
  const auto came_before_cancel = [&](const Fact& fact) {
    const bool may_follow = fact.kind == Kind::kPeerGone || fact.kind == Kind::kAborting ||
                            fact.kind == Kind::kSignal || fact.kind == Kind::kRetriesExceeded ||
                            fact.is_of_launcher();
    if (!fact.is_trouble() || fact.kind == Kind::kCancelled) return false;
    return !may_follow || (log.streams[fact.stream].file == log.streams[cancels[0]->stream].file
                               ? fact.line < cancels[0]->line
                               : fact.time.latest + kSkew < cancels[0]->time.earliest);
  };
  has_ended_by_itself_ = cancels.empty() ? has(Kind::kFinished) && errors() == 0 && !has(Kind::kException)
                                         : those(came_before_cancel).empty();
}

/// A launcher starts a failed job again, in a new folder or further down the same file.
void Incident::drop_earlier_attempts() {
  std::vector<int> attempts;
  attempts.reserve(log_.files.size());
  for (const LogFile& file : log_.files) attempts.push_back(attempt_in(file.name));
  const int last_attempt = attempts.empty() ? -1 : std::ranges::max(attempts);

  std::vector<std::int64_t> restart_lines(log_.files.size());
  Clock restarted_at = kLongAgo;
  std::map<std::pair<int, Rank>, const Fact*> failed;
  for (const Fact* fact : facts_) {
    const int file = log_.streams[fact->stream].file;
    if (fact->rank == kNoRank) continue;
    if (fact->kind == Kind::kExit) failed[{file, fact->rank}] = fact;
    const auto before = failed.find({file, fact->rank});
    if (fact->kind > Kind::kCommunicator || before == failed.end() || before->second->line > fact->line ||
        fact->pid == before->second->pid)
      continue;
    restart_lines[file] = std::max(restart_lines[file], before->second->line);
    restarted_at = std::max(restarted_at, before->second->time.earliest);
  }
  std::erase_if(facts_, [&](const Fact* fact) {
    const int file = log_.streams[fact->stream].file;
    if (attempts[file] >= 0 && attempts[file] < last_attempt) return true;
    if (fact->time.earliest > restarted_at + kSkew && restarted_at != kLongAgo) return false;
    return fact->is_trouble() && (fact->line <= restart_lines[file] || fact->time.latest <= restarted_at + kSkew);
  });
}

bool Incident::is_before_progress(const TimeSpan& time) const {
  return time.latest + kLastOutput < log_.last_progress;
}

void Incident::drop_outlived() {
  std::erase_if(facts_, [&](const Fact* fact) {
    if (!fact->is_trouble()) return false;
    // Python prints the rest of its buffered output as it exits, so the order of lines alone says nothing of an
    // error that is known to be fatal.
    const bool may_be_survived =
        !fact->has_rank_prefix && fact->kind >= Kind::kPeerGone && fact->kind != Kind::kMismatch;
    const bool is_above_progress = fact->line < log_.files[log_.streams[fact->stream].file].last_progress_line;
    return is_before_progress(fact->time) || (may_be_survived && is_above_progress);
  });
}

/// Keeps the last run of trouble. A kernel's log goes on after the job, so its lines do not say when that was.
void Incident::drop_earlier_trouble() {
  Clock timeout = kUsualTimeout;
  std::vector<Clock> times;
  std::vector<Clock> kernel_times;
  for (const Fact* fact : facts_) {
    timeout = std::max(timeout, fact->timeout_ms / 1000);
    const Clock time = fact->time.latest != kFarAhead ? fact->time.latest : fact->time.earliest;
    if (fact->is_trouble() && time != kLongAgo) (is_of_kernel(*fact) ? kernel_times : times).push_back(time);
  }
  const Clock reach = timeout + kLongestPause;
  Clock job_began = kFarAhead;
  for (const Fact* fact : facts_) {
    if (fact->kind <= Kind::kCommunicator && fact->time.earliest != kLongAgo)
      job_began = std::min(job_began, fact->time.earliest);
  }
  const bool is_dated = !times.empty();
  if (!is_dated) times = kernel_times;
  if (times.empty()) return;
  std::ranges::sort(times, std::greater{});
  const auto gap =
      std::ranges::adjacent_find(times, [&](Clock later, Clock earlier) { return later - earlier > reach; });
  const Clock first = gap == times.end() ? times.back() : *gap;
  if (is_dated) failed_at_ = first;
  std::erase_if(facts_, [&](const Fact* fact) {
    if (!is_of_kernel(*fact)) return fact->is_trouble() && fact->time.latest < first;
    return fact->time.latest < first - reach || fact->time.earliest > times.front() + reach ||
           (job_began != kFarAhead && fact->time.latest < job_began);
  });
}

bool Incident::has_job_trouble() const {
  return std::ranges::any_of(facts_, [](const Fact* fact) {
    return fact->is_trouble() && fact->kind != Kind::kXid && fact->kind != Kind::kOomKill;
  });
}

bool Incident::is_late(const Fact& fact) const {
  const Fact* wait = fact.rank == kNoRank ? nullptr : waits_[fact.rank];
  const bool follows_own_wait = wait != nullptr && (fact.is_of_launcher() || fact.task >= 0 ||
                                                    (wait->stream == fact.stream && wait->line <= fact.line));
  return follows_own_wait || fact.time.earliest > first_wait_ + kSkew;
}

std::string Incident::quote(const Facts& facts) const {
  constexpr std::size_t kMostQuotes = 3;
  std::string text;
  std::set<std::tuple<Kind, Rank, std::string>> quoted;
  for (const Fact* fact : facts) {
    if (quoted.size() < kMostQuotes && quoted.emplace(fact->kind, fact->rank, fact->host).second)
      text += fmt::format("{} {}", text.empty() ? " See" : ";", log_.quote(*fact));
  }
  return text.empty() ? text : text + '.';
}

Diagnosis Incident::diagnose(FaultClass fault_class, Component component, Action action, const Facts& facts,
                             const std::string& what) const {
  std::set<std::string> hosts;
  for (const Fact* fact : facts) hosts.insert(fact->host);
  hosts.erase("");
  return {.fault_class = fault_class,
          .ranks = ranks_of(facts),
          .component = component,
          .action = action,
          .evidence = what + quote(facts),
          .hosts = {hosts.begin(), hosts.end()}};
}

}  // namespace faultline::logs
