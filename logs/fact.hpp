#pragma once

#include <csignal>
#include <string>

#include "faultline/detectors/explain/signs.hpp"
#include "faultline/logs/line_header.hpp"

namespace faultline::logs {

using explain::Sign;

constexpr Clock kLongAgo = -4 * kYear;
constexpr Clock kFarAhead = 4 * kYear;

/// When a line was written. One without a time of its own lies between those of its neighbours.
struct TimeSpan {
  Clock earliest = kLongAgo;
  Clock latest = kFarAhead;
};

/// What one line says. A number that it does not give is -1.
struct Fact {
  enum class Kind : std::uint8_t {
    // Who is who, and how the job is doing.
    kStart,         ///< a script's own "rank 3 of 8"
    kCommunicator,  ///< NCCL has made one
    kAddress,
    kProgress,
    kLaunch,
    kDumpSignal,  ///< the rank's monitor has heard of another's timeout
    kBatch,       ///< of a loop over validation data
    kPortUp,
    kNoDevice,
    kOnSockets,
    kFinished,
    // What may be a process's last words.
    kComplaint,
    kLastLine,
    // How a process or the job has ended.
    kExit,   ///< as its launcher tells it
    kEnded,  ///< as the scheduler, a shell or the process itself tells it
    kTerminate,
    kStopped,
    kWatchdogStuck,
    // Signs of a rank that waits for another.
    kTimeout,
    kJoinTimeout,
    kAborting,
    kPeerGone,
    kRetriesExceeded,
    // Causes.
    kMismatch,
    kError,
    kPortDown,
    kXid,
    kOomKill,
    kNodeFailure,
    // Parts of longer messages, which only the reader sees.
    kTraceback,
    kException,
    kIgnoredTraceback,
    kSpeaksFor,
    kSummaryHost,
    kSummaryRank,
    kSummaryExit,
    kRasStart,
    kHarmless,
  };

  Kind kind = Kind::kHarmless;
  bool has_rank_prefix = false;
  bool is_warning = false;
  bool is_fatal = false;   ///< it ends a traceback, or the process
  bool is_logged = false;  ///< an exception that a logger has printed, and so has caught
  std::optional<Sign> sign;
  JobOutcome outcome = JobOutcome::kCancelled;  ///< of a job that was stopped
  int stream = 0;
  std::int64_t line = 0;
  // How many lines of progress, and how many that tell nothing, come before it in its file.
  std::int64_t progress = 0;
  std::int64_t others = 0;
  TimeSpan time;
  std::string text;

  // Who says it, or whom a launcher or the kernel speaks of.
  Rank rank = kNoRank;
  std::string host;
  std::int64_t pid = -1;
  std::int64_t local_rank = -1;
  std::int64_t task = -1;
  std::int64_t bus = -1;  ///< the GPU's PCI address, as NCCL numbers it

  std::string group;
  std::string description;     ///< of the group, as in "mesh_tp"
  std::int64_t place = -1;     ///< the rank's, within the group
  std::int64_t size = -1;      ///< of the group
  std::int64_t number = -1;    ///< of an op in its group; an exit code, or less a signal; an Xid; a Slurm job
  std::string name;            ///< of an op, an error or a NIC
  std::int64_t enqueued = -1;  ///< the last op's number, where `number` is that of the last completed
  std::int64_t elements_in = -1;
  std::int64_t elements_out = -1;
  std::int64_t timeout_ms = -1;
  std::string peer;  ///< a host, an address, or a list of ranks or tasks

  bool is_wait() const { return kind >= Kind::kTimeout && kind <= Kind::kRetriesExceeded; }
  bool is_exit() const { return kind == Kind::kExit || kind == Kind::kEnded; }
  bool is_remark() const { return kind == Kind::kComplaint || kind == Kind::kLastLine; }
  bool is_by(std::initializer_list<int> signals) const {
    return std::ranges::any_of(signals, [&](int signal) { return number == -signal || number == 128 + signal; });
  }
  bool is_stop() const { return kind == Kind::kStopped || (is_exit() && is_by({SIGTERM, SIGINT, SIGHUP})); }
  bool is_trouble() const { return kind >= Kind::kExit && kind <= Kind::kNodeFailure; }
  bool is_of_launcher() const { return kind == Kind::kExit || kind == Kind::kTerminate; }
};

}  // namespace faultline::logs
