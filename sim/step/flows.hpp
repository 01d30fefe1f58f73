#pragma once

#include <memory>
#include <optional>

#include "faultline/core/network.hpp"
#include "faultline/sim/step/timers.hpp"

namespace faultline::sim {

/// The messages of the step fidelity, as SimGrid comms that share the network's links max-min fairly.
/// SimGrid has one engine in a process, so only one of these can exist at a time.
class Flows {
 public:
  using Id = int;

  Flows(const Network& network, TimerQueue& timers);
  Flows(const Flows&) = delete;
  Flows& operator=(const Flows&) = delete;
  ~Flows();

  /// Latency is the caller's business.
  /// `done` rings at the end. A flow over a link that is down waits for it.
  Id start(const Route& route, double bytes, std::optional<Bandwidth> limit, Timer& done);

  double remaining_bytes(Id id) const;

  /// To be called after a change of the link's capacity.
  void refresh(LinkId link);

  /// Moves the clock to `time`, or to an earlier moment at which flows end; their timers are then due.
  void advance_towards(Duration time);

 private:
  class Solver;
  std::unique_ptr<Solver> solver_;
};

}  // namespace faultline::sim
