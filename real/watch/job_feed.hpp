#pragma once

#include "faultline/real/watch/assembler.hpp"
#include "faultline/real/watch/lost_probes.hpp"
#include "faultline/real/wire/channel.hpp"

namespace faultline::real {

/// Hears what a feed makes of its probes. Times are the machine's.
class JobListener : public TelemetrySink {
 public:
  /// Before each `on_job`.
  virtual void on_name(const JobName& name) = 0;

  /// A job's processes have all called, or called again after a restart.
  virtual void on_job(const Manifest& manifest, Duration now) = 0;

  /// The same processes have made more communicators. The earlier ones keep their ids.
  virtual void on_new_manifest(const Manifest& manifest, Duration now) = 0;

  virtual void on_stack(Rank rank, StackKind kind, const std::string& frames) = 0;

  /// The job's last tick has been given.
  virtual void on_job_end() {}

  virtual void on_notice(const std::string& notice) = 0;

  /// Asked after each tick: the hang for which the job may be ended, in words, or nothing.
  virtual std::string settled_hang() const = 0;
};

/// Takes the frames of one job's probes, through its restarts, and gives their telemetry to a listener. It gives
/// no ticks while all ranks are silent: that is a job that has ended or telemetry that is lost, and says nothing
/// of any one rank. An error of the listener's, or of its detector's, stops this job's analysis alone.
class JobFeed : public std::enable_shared_from_this<JobFeed> {
 public:
  using Session = Assembler::SessionId;

  /// The listener must last until `stop`, or as long as the loop runs. With `passes_errors`, those end the loop.
  static std::shared_ptr<JobFeed> start(Loop& loop, JobListener& listener, bool passes_errors = false);
  JobFeed(Loop& loop, JobListener& listener, bool passes_errors)
      : loop_(loop), listener_(listener), passes_errors_(passes_errors) {}

  Session open(const JobName& name, std::weak_ptr<FrameChannel> channel);
  /// Throws InputError for a frame that makes no sense.
  void take(Session session, const Frame& frame);
  /// `has_hung_up` if the other side has closed it.
  void close(Session session, bool has_hung_up);

  /// From now on the listener hears nothing, and frames are dropped.
  void stop() { state_ = State::kStopped; }

  /// Whether it still gives ticks.
  bool is_watching() const { return state_ == State::kWatching; }
  const JobName& name() const { return name_; }
  bool has_callers() const { return !callers_.empty(); }
  int ranks_heard() const { return assembler_.ranks_heard(); }
  int world_size() const { return assembler_.world_size(); }
  Duration period() const { return assembler_.period(); }

  enum class State { kJoining, kWatching, kSilent, kEnded, kStopped };
  State state() const { return state_; }

 private:
  struct Caller {
    std::weak_ptr<FrameChannel> channel;
    bool ends_on_hang = false;
    Rank rank = kNoRank;
  };

  void contain(const std::function<void()>& analysis);
  void take_report(Duration now);
  void take_goodbye(Rank rank, Phase ending, int signal, Duration now);
  void give_last_tick(Duration now);
  void tick();
  void follow_job();
  void tick_job(Duration now);
  void excuse_lost_probes(Duration now);
  void end_if_hung();
  Duration longest_gap() const;

  Loop& loop_;
  JobListener& listener_;
  bool passes_errors_;
  JobName name_;  ///< as the latest process has given it
  Assembler assembler_;
  Manifest manifest_;
  State state_ = State::kJoining;
  std::unordered_map<Session, Caller> callers_;
  std::vector<Report> last_reports_;  ///< by rank
  LostProbes lost_probes_;
  Duration last_report_at_{};
  Duration ticks_resume_at_{};
  std::optional<Duration> stale_since_;
  Report report_;
};
constexpr auto names_of(JobFeed::State) {
  return name_list("joining", "running", "silent", "ended", "not analysed");
}

}  // namespace faultline::real
