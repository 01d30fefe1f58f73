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

// In lines of progress after an error. A dying process closes its progress bar, one that is asked to stop has some
// seconds' grace, and a launcher may pass on buffered output late.
constexpr std::int64_t kLastProgress = 2;
constexpr std::int64_t kProgressInGrace = 30;
constexpr std::int64_t kMostBuffered = 200;

// In lines that are neither errors nor progress: a tracker's summary, and the scheduler's report.
constexpr std::int64_t kLongestEpilogue = 150;

bool is_of_kernel(const Fact& fact) {
  return fact.kind == Kind::kXid || (fact.kind == Kind::kOomKill && fact.pid >= 0);
}

bool is_failure(const Fact& fact) {
  return fact.is_trouble() && !fact.is_warning && !is_of_kernel(fact) && !fact.is_stop() &&
         fact.kind != Kind::kTerminate && fact.kind != Kind::kPortDown;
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
  drop_earlier_attempts();
  drop_outlived();
  drop_earlier_trouble();
  drop_effects_of_stop();
  // Ranks that have done their work lose each other on the way out.
  const auto is_noise = [](const Fact& fact) { return fact.kind == Kind::kPeerGone && !fact.is_fatal; };
  const Facts failures = those([&](const Fact& fact) { return is_failure(fact) && !is_noise(fact); });
  if (failures.empty()) drop(is_noise);
  first_failure_ = failures.empty() ? nullptr : failures.front();
  find_waits();
  outcome_ = find_outcome();
}

void Incident::drop(const std::function<bool(const Fact&)>& predicate) {
  std::erase_if(facts_, [&](const Fact* fact) {
    if (fact->kind < Kind::kFinished || !predicate(*fact)) return false;
    if (is_failure(*fact)) outlived_.push_back(fact);
    return true;
  });
}

/// A failed job is started again, in a new folder or further down the same file. A script may also go on to its
/// next command, which fails for want of the first one's result, and then the first is still the cause.
void Incident::drop_earlier_attempts() {
  std::vector<int> attempts;
  attempts.reserve(log_.files.size());
  for (const LogFile& file : log_.files) attempts.push_back(attempt_in(file.name));
  const int last_attempt = attempts.empty() ? -1 : std::ranges::max(attempts);

  std::vector<std::int64_t> restart_lines(log_.files.size());
  Clock restarted_at = kLongAgo;
  std::map<std::pair<int, Rank>, const Fact*> ends;  // by file and rank, and under no rank the file's last
  for (const Fact* fact : facts_) {
    const int file = log_.streams[fact->stream].file;
    if (fact->kind == Kind::kExit) ends[{file, fact->rank}] = fact;
    if (is_failure(*fact) || fact->is_stop()) ends[{file, kNoRank}] = fact;
    const auto before = ends.find({file, fact->kind == Kind::kLaunch ? kNoRank : fact->rank});
    if (before == ends.end() || before->second->line > fact->line) continue;
    const Fact& end = *before->second;
    const bool is_new_process =
        fact->kind <= Kind::kCommunicator && fact->rank != kNoRank && fact->pid >= 0 && fact->pid != end.pid;
    const bool is_new_run =
        fact->kind == Kind::kLaunch && (log_.file_of(*fact).progress > fact->progress + kLastProgress ||
                                        fact->time.latest > end.time.earliest + kLastOutput);
    if (is_new_process || is_new_run)
      restart_lines[file] = std::max(restart_lines[file], is_new_run ? fact->line : end.line);
    if (is_new_process) restarted_at = std::max(restarted_at, end.time.earliest);
  }
  drop([&](const Fact& fact) {
    const int file = log_.streams[fact.stream].file;
    if (attempts[file] >= 0 && attempts[file] < last_attempt) return true;
    if (fact.time.earliest > restarted_at + kSkew && restarted_at != kLongAgo) return false;
    return fact.line <= restart_lines[file] || fact.time.latest <= restarted_at + kSkew;
  });
}

bool Incident::is_before_progress(const TimeSpan& time) const {
  return time.latest + kLastOutput < log_.last_progress;
}

void Incident::drop_outlived() {
  std::set<int> with_exits;
  std::map<int, std::int64_t> last_ranked;
  for (const Fact* fact : facts_) {
    if (fact->is_exit()) with_exits.insert(log_.streams[fact->stream].file);
    if (is_failure(*fact) && fact->has_rank_prefix) last_ranked[fact->stream] = fact->line;
  }
  drop([&](const Fact& fact) {
    const LogFile& file = log_.file_of(fact);
    const bool ends_process = (fact.has_rank_prefix && fact.is_trouble()) ||
                              (fact.task >= 0 && fact.progress > 0) || fact.is_of_launcher() ||
                              (fact.is_wait() && fact.kind < Kind::kPeerGone) || fact.kind == Kind::kMismatch;
    const std::int64_t most_progress =
        ends_process ? kMostBuffered
                     : (fact.is_stop() ? kProgressInGrace : kLastProgress * static_cast<int>(!fact.is_logged));
    if (is_before_progress(fact.time) || file.progress - fact.progress > most_progress) return true;
    if (fact.kind == Kind::kEnded) return file.others - fact.others > kLongestEpilogue && fact.progress == 0;
    if (ends_process || fact.kind != Kind::kError || fact.local_rank >= 0) return false;
    // Where PyTorch puts the rank before other errors, it does so before an uncaught exception too.
    return (!fact.name.empty() && !last_ranked.empty() &&
            (!last_ranked.contains(fact.stream) || last_ranked[fact.stream] > fact.line)) ||
           (file.others - fact.others > kLongestEpilogue && !with_exits.contains(log_.streams[fact.stream].file));
  });
  // A job that has got over an error time and again gets over it once more.
  std::map<std::string, int> survived;
  for (const Fact* fact : outlived_)
    survived[fact->name] += static_cast<int>(fact->kind == Kind::kError && fact->progress > 0);
  if (with_exits.empty())
    drop([&](const Fact& fact) {
      return fact.kind == Kind::kError && !fact.has_rank_prefix && survived[fact.name] > 1;
    });
}

/// Keeps the last run of trouble. A kernel's log goes on after the job, so its lines do not say when that was.
void Incident::drop_earlier_trouble() {
  Clock timeout = kUsualTimeout;
  Clock job_began = kFarAhead;
  std::vector<Clock> times;
  std::vector<Clock> kernel_times;
  for (const Fact* fact : facts_) {
    timeout = std::max(timeout, fact->timeout_ms / 1000);
    if (fact->kind <= Kind::kCommunicator && fact->time.earliest != kLongAgo)
      job_began = std::min(job_began, fact->time.earliest);
    // A job may hang for hours after its failure, until somebody stops it.
    const Clock time = fact->time.latest != kFarAhead ? fact->time.latest : fact->time.earliest;
    if ((is_failure(*fact) || is_of_kernel(*fact) || fact->kind == Kind::kPortDown) && time != kLongAgo)
      (is_of_kernel(*fact) ? kernel_times : times).push_back(time);
  }
  const Clock reach = timeout + kLongestPause;
  const bool is_dated = !times.empty();
  if (!is_dated) times = kernel_times;
  if (times.empty()) return;
  std::ranges::sort(times, std::greater{});
  const auto gap =
      std::ranges::adjacent_find(times, [&](Clock later, Clock earlier) { return later - earlier > reach; });
  const Clock first = gap == times.end() ? times.back() : *gap;
  if (is_dated) failed_at_ = first;
  drop([&](const Fact& fact) {
    if (fact.kind == Kind::kFinished || fact.kind == Kind::kStopped)
      return fact.time.latest < first - kLongestPause;
    if (fact.is_trouble() && !is_of_kernel(fact)) return fact.time.latest < first;
    return fact.time.latest < first - reach || fact.time.earliest > times.front() + reach ||
           (job_began != kFarAhead && fact.time.latest < job_began);
  });
}

/// Processes that are being stopped lose their peers, are killed, and raise all kinds of errors.
void Incident::drop_effects_of_stop() {
  Facts stops = all(Kind::kStopped);
  if (stops.empty()) return;
  const Fact& first = *stops.front();
  stop_ = std::ranges::max(stops, {}, [](const Fact* stop) { return stop->outcome; });
  const bool has_exits = has(Kind::kExit);
  std::erase_if(facts_, [&](const Fact* fact) {
    if (!is_failure(*fact) || fact->kind >= Kind::kOomKill) return false;
    if (fact->time.earliest > first.time.latest + kSkew) return true;
    const bool is_same_file = &log_.file_of(*fact) == &log_.file_of(first);
    if (is_same_file && fact->line > first.line) return true;
    // Had the script itself died of it before it began, the job would not have run on.
    if (fact->sign == Sign::kOwnError && !fact->name.empty() && !fact->has_rank_prefix && fact->progress == 0 &&
        !has_exits)
      return outlived_.push_back(fact), true;
    const bool may_follow =
        fact->is_exit() || (fact->is_wait() && fact->kind >= Kind::kAborting) || fact->sign == Sign::kPeerMemory;
    return may_follow && !is_same_file && fact->time.latest + kSkew >= first.time.earliest;
  });
}

void Incident::find_waits() {
  const Fact* first_timeout = nullptr;
  const Fact* first_loss = nullptr;
  for (const Fact* fact : those(std::mem_fn(&Fact::is_wait))) {
    if (fact->is_warning) continue;
    first_wait_ = std::min(first_wait_, fact->time.latest);
    firsts_.emplace(fact->stream, fact);
    if (fact->rank != kNoRank && waits_[fact->rank] == nullptr) waits_[fact->rank] = fact;
    if (fact->kind == Kind::kAborting) continue;
    const Fact*& first = fact->kind <= Kind::kJoinTimeout ? first_timeout : first_loss;
    if (first == nullptr || fact->time.latest < first->time.latest) first = fact;
  }
  began_with_lost_peer_ = first_loss != nullptr && (first_timeout == nullptr || first_loss->time.latest + kSkew <
                                                                                    first_timeout->time.earliest);
}

JobOutcome Incident::find_outcome() const {
  const auto ends_job = [&](const Fact& fact) {
    return is_failure(fact) && (fact.is_exit() || fact.kind >= Kind::kOomKill);
  };
  // A scheduler also cancels the rest of a job of which a part has failed.
  if (stop_ != nullptr && (stop_->outcome != JobOutcome::kCancelled || !has_any(ends_job))) return stop_->outcome;
  if (!has_failed() && has_any(std::mem_fn(&Fact::is_stop))) return JobOutcome::kCancelled;
  if (!has_failed()) return has(Kind::kFinished) ? JobOutcome::kCompleted : JobOutcome::kUnknown;
  const auto failed_first = [&](const Fact& fact) {
    return (ends_job(fact) || fact.kind == Kind::kError) && !is_late(fact);
  };
  const bool has_timeouts = has(Kind::kTimeout) || has(Kind::kJoinTimeout) || has(Kind::kWatchdogStuck);
  return has_timeouts && !has_any(failed_first) ? JobOutcome::kHung : JobOutcome::kFailed;
}

bool Incident::is_late(const Fact& fact) const {
  if (fact.time.earliest > first_wait_ + kSkew) return true;
  const auto first = firsts_.find(fact.stream);
  const Fact* wait = fact.rank != kNoRank ? waits_[fact.rank] : nullptr;
  if (fact.rank == kNoRank && first != firsts_.end()) wait = first->second;
  // NCCL has the same words for a lost peer as for a failed call to the system, and gives the reason after them.
  if (wait == nullptr || (wait->kind == Kind::kPeerGone && fact.sign && fact.sign != Sign::kOwnError))
    return false;
  return (fact.is_exit() && fact.rank != kNoRank) || (wait->stream == fact.stream && wait->line <= fact.line);
}

std::string Incident::quote(const Facts& facts) const {
  constexpr std::size_t kMostQuotes = 3;
  std::string text;
  std::set<std::tuple<Kind, std::string, std::string>> quoted;
  for (const Fact* fact : facts) {
    if (quoted.size() < kMostQuotes &&
        quoted.emplace(fact->kind, fact->name, fact->kind >= Kind::kPortDown ? fact->host : "").second)
      text += fmt::format("{} {}", text.empty() ? " See" : ";", log_.quote(*fact));
  }
  return text.empty() ? text : text + '.';
}

Observation Incident::observe(Sign sign, const Facts& facts, const std::string& what) const {
  std::set<std::string> hosts;
  for (const Fact* fact : facts) hosts.insert(fact->host);
  hosts.erase("");
  return {sign, ranks_of(facts), what, quote(facts), {hosts.begin(), hosts.end()}};
}

}  // namespace faultline::logs
