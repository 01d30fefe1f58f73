#pragma once

#include <optional>
#include <vector>

#include "faultline/core/cluster.hpp"
#include "faultline/core/comm/signature.hpp"
#include "faultline/core/prefetch.hpp"
#include "faultline/core/telemetry/sample.hpp"

namespace faultline {

// Everything here is what a real rank can know, on its own clock. Counters are cumulative, so that a lost report
// loses nothing but its samples.

/// How much time a rank had spent by itself when it reached a point that its peers reach too.
struct Milestone {
  std::uint64_t position = 0;  ///< a communicator's count of collectives, or the number of steps completed
  Duration at{};
  Duration own_time{};
  Duration gpu_time{};
  std::uint64_t calls = 0;  ///< on all communicators

  bool operator==(const Milestone&) const = default;
};

/// One rank's stay in one op.
struct OpTiming {
  std::uint64_t position = 0;
  Signature signature;
  Duration entered_at{};
  Duration exited_at{};

  bool operator==(const OpTiming&) const = default;
};

/// A send is posted when the GPU has its data ready, started when the peer is ready too, and done when it has
/// arrived.
struct LaneCounters {
  std::uint64_t sends_posted = 0;
  std::uint64_t sends_started = 0;
  std::uint64_t sends_done = 0;
  std::uint64_t receives_posted = 0;
  std::uint64_t receives_done = 0;
  std::uint64_t bytes_sent = 0;  ///< grows during a long send, too
  Duration gpu_wait{};           ///< until posted; this includes waiting for data from upstream
  Duration peer_wait{};          ///< from posted to started
  Duration wire{};               ///< from started to done

  bool operator==(const LaneCounters&) const = default;
};

/// Calls `visit` on each counter in turn, with that counter of every argument.
template <class Visit, class... Counters>
void for_each_counter(const Visit& visit, Counters&... counters) {
  visit(counters.sends_posted...);
  visit(counters.sends_started...);
  visit(counters.sends_done...);
  visit(counters.receives_posted...);
  visit(counters.receives_done...);
  visit(counters.bytes_sent...);
  visit(counters.gpu_wait...);
  visit(counters.peer_wait...);
  visit(counters.wire...);
}

inline LaneCounters& operator+=(LaneCounters& sum, const LaneCounters& more) {
  for_each_counter([](auto& total, auto part) { total += part; }, sum, more);
  return sum;
}

/// A rank's traffic with one peer on one channel.
struct Lane {
  int channel = 0;
  Rank peer = kNoRank;  ///< kNoRank stands for the many peers of a large all-to-all that have no lane of their own
  Transport transport = Transport::kNic;
  LaneCounters counters;

  bool operator==(const Lane&) const = default;
};

struct CommunicatorReport {
  int id = 0;
  /// Calls are issued by the program, entered when all before them have completed, and completed.
  std::uint64_t issued = 0;
  std::uint64_t entered = 0;
  std::uint64_t completed = 0;
  std::uint64_t collectives = 0;  ///< entered. Unlike sends and receives, all members count these alike
  std::uint64_t hash = 0;         ///< of those collectives' signatures, in their order
  Call current;                   ///< the last one entered
  Duration entered_at{};
  Sample<Milestone> milestones;  ///< taken when a collective is issued
  Sample<OpTiming> timings;
  std::vector<Lane> lanes;
  // Only from a probe that sees no compute.
  Duration stay{};               ///< with any of its ops open, up to this report
  std::uint64_t overlapped = 0;  ///< stays during which an op began on another communicator; 0 with `times_waits`
  std::uint64_t stays = 0;

  bool is_open() const { return entered > completed; }
  bool operator==(const CommunicatorReport&) const = default;
};

struct PortState {
  bool up = true;
  std::uint64_t down_events = 0;
  std::uint64_t retries = 0;

  void set_up(bool is_up) {
    down_events += up && !is_up ? 1 : 0;
    up = is_up;
  }
  bool operator==(const PortState&) const = default;
};

/// In how many steps after its first a rank has made a call that was new. Only the `full` probe counts that, as
/// the steps of a real job differ.
struct Departures {
  std::uint64_t count = 0;
  // Of the latest: the rank's count of calls at that moment, and what it did there.
  std::uint64_t calls = 0;
  int communicator = -1;  ///< -1: it ended its step
  Signature signature;

  bool operator==(const Departures&) const = default;
};

/// What a probe has learned of the order of a rank's calls. Members of a communicator
/// make the same collectives on it, so they learn the same things at the same calls.
struct CallPattern {
  static constexpr int kAllCalls = -1;

  int communicator = kAllCalls;  ///< of whose collectives it is the pattern
  std::uint64_t calls = 0;
  std::uint64_t known = 0;  ///< a hash of all that it has learned
  // Of the latest departure, which is a call that was new after a stretch in which none was.
  std::uint64_t known_before = 0;
  std::uint64_t departed_at = 0;  ///< counted from 1
  Signature signature;
  bool is_settled = false;  ///< such a stretch has passed since the last new call

  bool operator==(const CallPattern&) const = default;
};

/// What the GPU's driver and the interpreter of a real job say of themselves. It explains a fault, and finds none.
struct Symptoms {
  int clock_percent = 100;          ///< of the GPU's highest clock
  std::uint64_t clock_reasons = 0;  ///< NVML's bits for why it is lower
  std::uint64_t ecc_errors = 0;     ///< uncorrected ones, since the job began
  std::uint64_t xid = 0;            ///< the last one since then
  Duration collecting{};            ///< in Python's garbage collector

  bool operator==(const Symptoms&) const = default;
};

/// A hash of all that the probe has read of a rank's weights up to a step. Replicas have the same.
struct Checksum {
  std::uint64_t position = 0;  ///< the step, counted from 1
  std::uint64_t calls = 0;     ///< a rank that has sat out steps has made more calls by then
  std::uint64_t hash = 0;

  bool operator==(const Checksum&) const = default;
};

/// What the probe in a PyTorch job sees of its gradients and weights.
struct Numerics {
  /// The step whose hash tells replicas from ranks that hold other shards.
  static constexpr std::uint64_t kLineageStep = 3;

  /// The step, counted from 1, in which the rank's gradient last ceased to be finite before its reduction; or 0.
  /// An overflow that a loss scaler has handled does not count.
  std::uint64_t spoiled_step = 0;
  std::uint64_t spoiled_call = 0;  ///< its count of calls at that moment
  std::uint64_t lineage = 0;       ///< 0 until that step
  std::vector<Checksum> checksums;

  bool operator==(const Numerics&) const = default;
};

/// The last three say how a process has ended: in good order, of an error, or by a signal that asked it to.
enum class Phase : std::uint8_t {
  kTraining,
  kCheckpoint,
  kEvaluation,
  kCompilation,
  kFinished,
  kFailed,
  kCancelled
};
constexpr auto names_of(Phase) {
  return name_list("training", "checkpoint", "evaluation", "compilation", "finished", "failed", "cancelled");
}

constexpr bool has_ended(Phase phase) { return phase >= Phase::kFinished; }

/// What a probe can see: everything; what the NCCL plugin sees by itself; or that with the names of groups, the
/// steps and the checkpoints that the probe in a PyTorch job adds.
enum class ProbeProfile { kFull, kNcclPlugin, kTorch };
constexpr auto names_of(ProbeProfile) { return name_list("full", "nccl_plugin", "torch"); }

/// A probe's summary, sent once a period. Its arrival is the rank's heartbeat.
struct Report {
  static constexpr int kNotBlocked = -1;

  Rank rank = 0;
  Duration clock{};
  Phase phase = Phase::kTraining;
  int blocked_on = kNotBlocked;  ///< the communicator that the program waits for
  std::uint64_t calls = 0;
  std::uint64_t steps = 0;           ///< 0 as well if the job marks no steps
  Duration own_time{};               ///< neither blocked nor in a marked phase
  std::optional<Duration> gpu_time;  ///< the part of `own_time` in which the GPU computed
  Departures departures;
  std::array<std::optional<PortState>, 2> ports;  ///< by Transport
  Sample<Milestone> step_milestones;
  std::vector<CommunicatorReport> communicators;
  std::vector<CallPattern> patterns;  ///< none from the NCCL plugin alone
  int pcie_percent = 100;  ///< of the full speed of the GPU's PCIe link; 100 as well if the probe cannot tell
  std::optional<Duration> idle_time;  ///< from the GPU's driver: with no kernel running, outside of marked phases
  /// The probe times the waits of the GPU's compute stream. Without that, a rank with any op open counts as
  /// waiting.
  bool times_waits = false;
  Duration quickest_step = kNever;  ///< the least own time of a step that has ended since the last report
  Symptoms symptoms;
  std::uint64_t gpu_id = 0;  ///< the same for ranks that share a GPU, or 0 if the probe cannot tell
  Numerics numerics;
  // Only in the last report of a live job's process.
  int fatal_signal = 0;      ///< SIGSEGV or the like, by which its own code has ended it
  bool has_hung_up = false;  ///< its connection was closed without a goodbye, which takes a living host

  /// For how long its GPU has waited for its host, if the probe can tell.
  std::optional<Duration> host_time() const { return gpu_time ? own_time - *gpu_time : idle_time; }

  const std::optional<PortState>& port(Transport transport) const {
    return ports[static_cast<std::size_t>(transport)];
  }

  /// Once it is sent.
  void begin_period() {
    step_milestones.clear();
    quickest_step = kNever;
    numerics.checksums.clear();
    for (CommunicatorReport& each : communicators) {
      each.milestones.clear();
      each.timings.clear();
    }
  }

  /// Null if the rank does not report on it.
  const CommunicatorReport* communicator(int id) const {
    for (const CommunicatorReport& candidate : communicators) {
      if (candidate.id == id) return &candidate;
    }
    return nullptr;
  }

  bool operator==(const Report&) const = default;
};

/// For a walk through `count` reports in order, which has come to `index`. Each level of a report is asked for
/// once the pointer to it has arrived.
template <class ReportAt>
void prefetch_reports_after(int index, int count, const ReportAt& report_at) {
  if (index + 3 >= count) return;
  prefetch(report_at(index + 3));
  prefetch_elements(report_at(index + 2).communicators);
  for (const CommunicatorReport& communicator : report_at(index + 1).communicators)
    prefetch_elements(communicator.lanes);
}

/// Whatever consumes telemetry. Times are on the analyzer's clock and never go back.
class TelemetrySink {
 public:
  virtual ~TelemetrySink() = default;

  virtual void receive(const Report& report, Duration now) = 0;

  /// Once a period, after the reports that are due: the time to draw conclusions.
  virtual void tick(Duration now) = 0;
};

}  // namespace faultline
