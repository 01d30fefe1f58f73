#include "faultline/real/watch/server.hpp"

#include <csignal>
#include <utility>

#include <fmt/core.h>
#include <sys/resource.h>

#include "faultline/core/error.hpp"
#include "faultline/support/secrets.hpp"

namespace faultline::real {
namespace {

// A machine that dies closes no connection, and its ranks would keep the restarted job out.
constexpr Duration kLongestSilence = 10s;
constexpr int kMostSilentPeriods = 3;

// After a gap, the time that all probes get to call again.
constexpr int kPeriodsToReconnect = 4;

// A rank that has not called by then is taken to be dead, and the others are watched without it.
constexpr Duration kLongestJoining = 5min;

// For what the process needs besides the probes' connections.
constexpr int kSpareFiles = 64;

rlimit file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

bool has_files_for(int ranks) { return file_limit().rlim_cur >= static_cast<rlim_t>(ranks) + kSpareFiles; }

}  // namespace

void require_token_beyond_loopback(const Address& address, const std::string& token) {
  if (!token.empty() || Loop::make()->is_loopback(address)) return;
  throw InputError(to_string(address) +
                   " can be reached from other machines; set FAULTLINE_TOKEN to a secret, here and in the job");
}

void allow_many_connections() {
  rlimit limit = file_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Address ProbeServer::listen(const Address& address) {
  require_token_beyond_loopback(address, token_);
  const Address got = loop_.listen(address, [this](std::shared_ptr<Socket> socket) { accept(std::move(socket)); });
  tick();
  return got;
}

void ProbeServer::accept(std::shared_ptr<Socket> socket) {
  const auto channel = std::make_shared<FrameChannel>(std::move(socket));
  const auto caller = std::make_shared<Caller>(Caller{channel, assembler_.open(), machine_time()});
  listener_.on_connections(++connections_);
  channel->start([this, caller](const Frame& frame) { take(*caller, frame); },
                 [this, caller](const std::string& fault) {
                   if (fault.empty() && !caller->is_dropped && !assembler_.is_left_behind(caller->session))
                     note_hang_up(*caller);
                   assembler_.close(caller->session);
                   listener_.on_connections(--connections_);
                   if (!fault.empty()) listener_.on_refusal(fault);
                 });
  close_when_silent(caller);
}

void ProbeServer::take(Caller& caller, const Frame& frame) {
  const Duration now = caller.heard_at = machine_time();
  if (state_ == State::kStopped) return;
  if (!std::exchange(caller.has_greeted, true)) return check_hello(frame, token_);
  if (assembler_.is_left_behind(caller.session)) return;
  const bool was_watching = state_ == State::kWatching && !assembler_.has_new_process();
  const bool is_report = assembler_.take(caller.session, frame, report_);
  if (was_watching && assembler_.has_new_process()) give_last_tick(now);
  if (frame.kind == Frame::Kind::kIdentity) check_file_limit();
  if (state_ == State::kNoJob || assembler_.has_new_process()) return;

  const Rank rank = caller.rank = assembler_.rank_of(caller.session);
  if (is_report) {
    take_report(now);
  } else if (frame.kind == Frame::Kind::kStack) {
    listener_.on_stack(rank, static_cast<StackKind>(frame.index(0, kStackKinds)), masked(frame.text));
  } else if (frame.kind == Frame::Kind::kGoodbye) {
    const auto ending =
        frame.words.empty() ? Phase::kFinished : static_cast<Phase>(frame.index(0, names_of(Phase{}).size()));
    Report& last = last_reports_[rank];
    last.rank = rank;
    last.phase = std::max(ending, Phase::kFinished);
    last.fatal_signal = frame.words.size() > 1 ? frame.index(1, NSIG) : 0;
    last.has_hung_up = false;
    listener_.receive(last, now);
  }
}

void ProbeServer::take_report(Duration now) {
  if (const Duration gap = now - std::exchange(last_report_at_, now); gap > 2 * manifest_.period)
    ticks_resume_at_ = now + std::min(gap, kPeriodsToReconnect * manifest_.period);
  if (std::exchange(state_, State::kWatching) != State::kWatching) listener_.on_notice("telemetry is back");
  listener_.receive(report_, now);
  // It stands for the rank once that has ended, and its samples must not be counted again.
  (last_reports_[report_.rank] = report_).begin_period();
}

/// A job can be rebuilt within a period, and what it was rebuilt for would then go unsaid.
void ProbeServer::give_last_tick(Duration now) {
  for (Rank rank = 0; rank < std::ssize(last_reports_); ++rank) {
    Report& last = last_reports_[rank];
    last.rank = rank;
    if (!has_ended(last.phase) && !last.has_hung_up) last.phase = Phase::kCancelled;
    listener_.receive(last, now);
  }
  listener_.tick(now);
}

void ProbeServer::note_hang_up(const Caller& caller) {
  if (state_ != State::kWatching || assembler_.has_new_process() || caller.rank == kNoRank ||
      caller.rank >= std::ssize(last_reports_))
    return;
  Report& last = last_reports_[caller.rank];
  if (has_ended(last.phase)) return;
  last.rank = caller.rank;
  last.has_hung_up = true;
  listener_.receive(last, machine_time());
}

void ProbeServer::close_when_silent(const std::shared_ptr<Caller>& caller) {
  const std::shared_ptr<FrameChannel> channel = caller->channel.lock();
  if (!channel) return;
  const Duration periods = caller->has_greeted ? kMostSilentPeriods * assembler_.period() : 0s;
  const Duration deadline = caller->heard_at + std::max(kLongestSilence, periods);
  caller->is_dropped = machine_time() >= deadline;
  if (caller->is_dropped) return channel->close();
  loop_.at(deadline, [this, caller] { close_when_silent(caller); });
}

void ProbeServer::check_file_limit() {
  const int ranks = assembler_.world_size();
  if (std::exchange(checked_world_size_, ranks) == ranks) return;
  if (has_files_for(ranks)) return;
  listener_.on_notice(fmt::format(
      "this job of {} ranks cannot be watched, as this process may open only {} files; raise the hard limit to {} "
      "(ulimit -Hn, or LimitNOFILE= under systemd)",
      ranks, file_limit().rlim_cur, ranks + kSpareFiles));
}

void ProbeServer::tick() {
  if (state_ == State::kStopped) return;
  const bool had_job = state_ != State::kNoJob;
  follow_job();
  if (had_job && state_ != State::kNoJob) tick_job(machine_time());
  loop_.at(machine_time() + (state_ == State::kNoJob ? 20ms : manifest_.period), [this] { tick(); });
}

void ProbeServer::follow_job() {
  if (!assembler_.is_stale()) return;
  const Duration now = machine_time();
  if (assembler_.has_new_process()) {
    state_ = State::kNoJob;
    stale_since_ = stale_since_.value_or(now);
    // Ranks that find no file here are not dead.
    const bool may_be_shut_out = !has_files_for(assembler_.world_size());
    if (assembler_.ranks_heard() < assembler_.world_size() &&
        (now - *stale_since_ < kLongestJoining || may_be_shut_out))
      return;
    stale_since_.reset();
  }
  const Manifest earlier = std::exchange(manifest_, assembler_.manifest());
  assembler_.adopt_own(manifest_);
  if (state_ != State::kNoJob) {
    if (manifest_ != earlier) listener_.on_new_manifest(manifest_, now);
    return;
  }
  state_ = State::kWatching;
  last_reports_.assign(manifest_.rank_count(), {});
  last_report_at_ = now;
  listener_.on_job(manifest_, now);
}

Duration ProbeServer::longest_gap() const { return std::max<Duration>(4 * manifest_.period, 3s); }

void ProbeServer::tick_job(Duration now) {
  if (state_ == State::kEnded) return;
  const bool is_silent = now - last_report_at_ > longest_gap();
  const bool have_all_ended = std::ranges::all_of(last_reports_, has_ended, &Report::phase);
  // Beside ranks that have ended, the silence of the others is news.
  const bool has_news = now - last_report_at_ <= 2 * manifest_.period ||
                        std::ranges::any_of(last_reports_, has_ended, &Report::phase);
  if (!is_silent && has_news && (now >= ticks_resume_at_ || have_all_ended)) {
    // A rank that has said goodbye is not dead.
    for (const Report& last : last_reports_) {
      if (has_ended(last.phase)) listener_.receive(last, now);
    }
    listener_.tick(now);
  }
  if (have_all_ended || (is_silent && state_ == State::kWatching && assembler_.ranks_connected() == 0)) {
    state_ = State::kEnded;
    listener_.on_notice("the job ended");
    listener_.on_job_end();
  } else if (is_silent && std::exchange(state_, State::kSilent) == State::kWatching) {
    listener_.on_notice(fmt::format("no telemetry from any rank for {}; diagnosis waits until it is back",
                                    approximately(now - last_report_at_)));
  }
}

}  // namespace faultline::real
