#pragma once

#include "faultline/core/comm/schedule_index.hpp"
#include "faultline/core/job/job.hpp"
#include "faultline/core/telemetry/probe.hpp"
#include "faultline/real/wire/loop.hpp"
#include "faultline/real/worker/pacer.hpp"
#include "faultline/real/worker/payload.hpp"

namespace faultline::real {

/// What an engine may use of its rank.
struct RankContext {
  const Job& job;
  Rank rank;
  Loop& loop;
  Timeline& timeline;
  LinkReservations& reservations;
  Probe& probe;
  std::string own_host;  ///< as peers can reach it
  Address coordinator;
  std::string token;
  Duration report_period{};
  Duration origin{};  ///< the machine's time when the job began

  Duration now() const { return machine_time() - origin; }
  void at(Duration job_time, std::function<void()> action) const { loop.at(origin + job_time, std::move(action)); }
};

/// This rank's place in one schedule: a collective, or one direction of a send_recv.
struct Part {
  const Schedule* schedule = nullptr;
  const ScheduleIndex* schedule_index = nullptr;
  Payload payload;
  int halt_round = kNoRound;  ///< the GPU stops here until `Engine::resume`

  /// Fills the buffer, and makes the schedule's copy within it.
  void prepare(std::span<std::byte> buffer) const;

  /// Both ends of a message must agree on this, so calls that differ never meet.
  std::uint64_t tag(int message) const { return hash_of(payload.salt, payload.signature.hash(), message) | 1; }
};

struct Launch {
  int communicator = 0;
  int slot = 0;  ///< in the probe
  std::vector<Part> parts;
  std::function<void(bool results_are_right)> done;
};

/// How one rank computes and communicates on a real backend. All calls and callbacks are on the rank's own thread,
/// and no callback is made before the call that asked for it has returned. Throws BackendError.
class Engine {
 public:
  virtual ~Engine() = default;

  /// What the other ranks need to reach this one, and then that of all ranks.
  virtual std::string contact() = 0;
  virtual void connect_to_peers(const std::vector<std::string>& contacts) = 0;

  virtual void compute(Duration time, std::function<void()> done) = 0;

  /// At most one at a time on each communicator.
  virtual void launch(Launch launch) = 0;
  virtual void resume() {}

  /// Says that ranks are threads of one process, so that a crash cannot be a signal, and stops or restarts the
  /// rank's device work instead.
  virtual bool freeze(bool /*frozen*/) { return false; }

  /// Brings the probe's lanes up to date. False if the engine sends telemetry from a probe of its own.
  virtual bool prepare_report() { return true; }
  virtual void mark_step() {}
  virtual void mark_phase(Phase /*phase*/) {}
};

using EngineFactory = std::function<std::unique_ptr<Engine>(RankContext&)>;

/// The probe's lane for this rank's end of a connection.
int lane_of(const RankContext& context, int slot, const Part& part, const Connection& connection);

/// The largest buffer that any call of the rank can need on that communicator, a mismatched one included.
std::size_t largest_buffer(const Job& job, Rank rank, int communicator);

}  // namespace faultline::real
