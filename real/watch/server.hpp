#pragma once

#include "faultline/real/watch/assembler.hpp"
#include "faultline/real/wire/channel.hpp"

namespace faultline::real {

/// Hears what the server makes of the probes that call it. Times are the machine's.
class JobListener : public TelemetrySink {
 public:
  /// A job's processes have all called, or called again after a restart.
  virtual void on_job(const Manifest& manifest, Duration now) = 0;

  /// The same processes have made more communicators. The earlier ones keep their ids.
  virtual void on_new_manifest(const Manifest& manifest, Duration now) = 0;

  virtual void on_stack(Rank rank, StackKind kind, const std::string& frames) = 0;

  /// The job's last tick has been given.
  virtual void on_job_end() {}

  virtual void on_notice(const std::string& notice) = 0;
  virtual void on_connections(int /*open*/) {}
  virtual void on_refusal(const std::string& why) { on_notice("ended a connection: " + why); }
};

/// Takes the calls of one job's probes at a time, and gives their telemetry to a listener. It gives no ticks while
/// all ranks are silent: that is a job that has ended or telemetry that is lost, and says nothing of any one rank.
class ProbeServer {
 public:
  /// The loop must not run once this is gone.
  ProbeServer(Loop& loop, std::string token, JobListener& listener)
      : loop_(loop), token_(std::move(token)), listener_(listener) {}

  /// Returns the address that it got. Throws InputError if it cannot listen, or may not: beyond loopback it needs
  /// a token.
  Address listen(const Address& address);

  /// From now on the listener hears nothing, and the probes' frames are dropped.
  void stop() { state_ = State::kStopped; }

  /// Whether it still gives ticks for a job.
  bool is_watching() const { return state_ == State::kWatching; }
  int ranks_heard() const { return assembler_.ranks_heard(); }

 private:
  enum class State { kNoJob, kWatching, kSilent, kEnded, kStopped };

  struct Caller {
    std::weak_ptr<FrameChannel> channel;
    Assembler::SessionId session = 0;
    Duration heard_at;
    bool has_greeted = false;
    bool is_dropped = false;  ///< by us
    Rank rank = kNoRank;
  };

  void accept(std::shared_ptr<Socket> socket);
  void take(Caller& caller, const Frame& frame);
  void take_report(Duration now);
  void give_last_tick(Duration now);
  void note_hang_up(const Caller& caller);
  void close_when_silent(const std::shared_ptr<Caller>& caller);
  void check_file_limit();
  void tick();
  void follow_job();
  void tick_job(Duration now);
  Duration longest_gap() const;

  Loop& loop_;
  std::string token_;
  JobListener& listener_;
  Assembler assembler_;
  Manifest manifest_;
  State state_ = State::kNoJob;
  std::vector<Report> last_reports_;  ///< by rank
  Duration last_report_at_{};
  Duration ticks_resume_at_{};
  std::optional<Duration> stale_since_;
  int connections_ = 0;
  int checked_world_size_ = 0;
  Report report_;
};

/// Throws InputError for an address beyond loopback without a token.
void require_token_beyond_loopback(const Address& address, const std::string& token);

/// Raises this process's limit on open files as far as it may. Children that start later inherit it.
void allow_many_connections();

}  // namespace faultline::real
