#include "faultline/real/watch/job_feed.hpp"

#include <csignal>
#include <utility>

#include <fmt/core.h>

#include "faultline/support/secrets.hpp"

namespace faultline::real {
namespace {

// After a gap, the time that all probes get to call again.
constexpr int kPeriodsToReconnect = 4;

// A rank that has not called by then is taken to be dead, and the others are watched without it.
constexpr Duration kLongestJoining = 5min;

constexpr Duration kShortestTick = 20ms;

}  // namespace

std::shared_ptr<JobFeed> JobFeed::start(Loop& loop, JobListener& listener, bool passes_errors) {
  const auto feed = std::make_shared<JobFeed>(loop, listener, passes_errors);
  feed->tick();
  return feed;
}

void JobFeed::contain(const std::function<void()>& analysis) try {
  analysis();
} catch (const std::exception& error) {
  if (passes_errors_) throw;
  stop();
  listener_.on_notice(fmt::format("the analysis has stopped, and the job goes on: {}", error.what()));
}

JobFeed::Session JobFeed::open(const JobName& name, std::weak_ptr<FrameChannel> channel) {
  const Session session = assembler_.open();
  callers_[session] = {std::move(channel), name.ends_on_hang};
  name_ = name;
  return session;
}

void JobFeed::take(Session session, const Frame& frame) {
  if (state_ == State::kStopped || assembler_.is_left_behind(session)) return;
  const Duration now = machine_time();
  const bool was_watching = state_ == State::kWatching && !assembler_.has_new_process();
  const bool is_report = assembler_.take(session, frame, report_);
  if (was_watching && assembler_.has_new_process()) contain([&] { give_last_tick(now); });
  if (state_ == State::kJoining || assembler_.has_new_process()) return;

  const Rank rank = callers_.at(session).rank = assembler_.rank_of(session);
  if (is_report) {
    contain([&] { take_report(now); });
  } else if (frame.kind == Frame::Kind::kStack) {
    listener_.on_stack(rank, static_cast<StackKind>(frame.index(0, kStackKinds)), masked(frame.text));
  } else if (frame.kind == Frame::Kind::kGoodbye) {
    const auto ending =
        frame.words.empty() ? Phase::kFinished : static_cast<Phase>(frame.index(0, names_of(Phase{}).size()));
    const int signal = frame.words.size() > 1 ? frame.index(1, NSIG) : 0;
    contain([&] { take_goodbye(rank, ending, signal, now); });
  }
}

void JobFeed::take_goodbye(Rank rank, Phase ending, int signal, Duration now) {
  Report& last = last_reports_[rank];
  last.rank = rank;
  last.phase = std::max(ending, Phase::kFinished);
  last.fatal_signal = signal;
  last.has_hung_up = false;
  listener_.receive(last, now);
}

void JobFeed::take_report(Duration now) {
  if (const Duration gap = now - std::exchange(last_report_at_, now); gap > 2 * manifest_.period)
    ticks_resume_at_ = now + std::min(gap, kPeriodsToReconnect * manifest_.period);
  if (std::exchange(state_, State::kWatching) != State::kWatching) listener_.on_notice("telemetry is back");
  listener_.receive(report_, now);
  lost_probes_.note_report(report_.rank, now);
  // It stands for the rank once that has ended, and its samples must not be counted again.
  (last_reports_[report_.rank] = report_).begin_period();
}

/// A job can be rebuilt within a period, and what it was rebuilt for would then go unsaid.
void JobFeed::give_last_tick(Duration now) {
  for (Rank rank = 0; rank < std::ssize(last_reports_); ++rank) {
    Report& last = last_reports_[rank];
    last.rank = rank;
    if (!has_ended(last.phase) && !last.has_hung_up) last.phase = Phase::kCancelled;
    listener_.receive(last, now);
  }
  listener_.tick(now);
}

void JobFeed::close(Session session, bool has_hung_up) {
  const Rank rank = callers_.extract(session).mapped().rank;
  const bool counts = has_hung_up && state_ == State::kWatching && !assembler_.has_new_process() &&
                      !assembler_.is_left_behind(session);
  assembler_.close(session);
  if (!counts || rank == kNoRank || rank >= std::ssize(last_reports_) || has_ended(last_reports_[rank].phase))
    return;
  Report& last = last_reports_[rank];
  last.rank = rank;
  last.has_hung_up = true;
  contain([&] { listener_.receive(last, machine_time()); });
}

void JobFeed::tick() {
  if (state_ == State::kStopped) return;
  contain([&] {
    const bool had_job = state_ != State::kJoining;
    follow_job();
    if (had_job && state_ != State::kJoining) tick_job(machine_time());
  });
  loop_.at(machine_time() + std::max(state_ == State::kJoining ? 0s : manifest_.period, kShortestTick),
           [feed = weak_from_this()] {
             if (const std::shared_ptr<JobFeed> living = feed.lock()) living->tick();
           });
}

void JobFeed::follow_job() {
  if (!assembler_.is_stale()) return;
  const Duration now = machine_time();
  if (assembler_.has_new_process()) {
    state_ = State::kJoining;
    stale_since_ = stale_since_.value_or(now);
    const int heard = assembler_.ranks_heard();
    // A few processes that claim a large job must not cost the memory of one.
    if (heard < assembler_.world_size() &&
        (now - *stale_since_ < kLongestJoining || 2 * heard < assembler_.world_size()))
      return;
    stale_since_.reset();
  }
  const Manifest earlier = std::exchange(manifest_, assembler_.manifest());
  assembler_.adopt_own(manifest_);
  if (state_ != State::kJoining) {
    if (manifest_ != earlier) listener_.on_new_manifest(manifest_, now);
    return;
  }
  state_ = State::kWatching;
  last_reports_.assign(manifest_.rank_count(), {});
  last_report_at_ = now;
  lost_probes_ = LostProbes(manifest_.rank_count(), now);
  name_.attempt = assembler_.nonce_of_first_rank();
  listener_.on_name(name_);
  listener_.on_job(manifest_, now);
}

/// As a probe does that has turned itself off: a rank in a phase is never blamed for calls that are not seen.
void JobFeed::excuse_lost_probes(Duration now) {
  if (const Ranks found = lost_probes_.look(manifest_, last_reports_, now); !found.empty())
    listener_.on_notice(
        fmt::format("nothing is heard from {}, though the job goes on, so hangs and slowness may be missed; see "
                    "the warnings in the job's log",
                    describe_ranks(found)));
  for (const Rank rank : lost_probes_.ranks()) {
    Report& last = last_reports_[rank];
    last.rank = rank;
    last.phase = std::max(last.phase, Phase::kEvaluation);
    last.blocked_on = Report::kNotBlocked;
    last.has_hung_up = false;
    listener_.receive(last, now);
  }
}

void JobFeed::end_if_hung() {
  const std::string hang = listener_.settled_hang();
  if (hang.empty()) return;
  bool has_told = false;
  for (auto& [session, caller] : callers_) {
    const std::shared_ptr<FrameChannel> channel = caller.channel.lock();
    if (!channel || !std::exchange(caller.ends_on_hang, false)) continue;
    channel->send({Frame::Kind::kAbort, {}, hang});
    has_told = true;
  }
  if (has_told) listener_.on_notice("ending the job's ranks, as it hangs: " + hang);
}

Duration JobFeed::longest_gap() const { return std::max<Duration>(4 * manifest_.period, 3s); }

void JobFeed::tick_job(Duration now) {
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
    excuse_lost_probes(now);
    listener_.tick(now);
    end_if_hung();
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
