#pragma once

#include <deque>

#include "faultline/sim/flows.hpp"
#include "faultline/sim/network_noise.hpp"
#include "faultline/sim/operation.hpp"

namespace faultline::sim {

/// The reference fidelity: every message of the schedule is a SimGrid comm.
class StepOperation final : public Operation {
 public:
  StepOperation(const Plan& plan, const ExitListener& on_exit, const Network& network, NetworkNoise& noise,
                Flows& flows, TimerQueue& timers);

  bool has_posted(int member, int round) override;
  void on_links_changed() override;
  void publish(Duration since) override;

 private:
  /// Where a member is on one channel.
  struct Cursor {
    int round = 0;
    int pending = 0;  ///< messages of that round that are posted and not done
  };

  /// The message that is next or under way on one connection.
  struct Wire {
    enum class Stage { kIdle, kLatency, kFlowing };

    Wire(TimerQueue& timers, std::function<void()> action) : timer(timers, std::move(action)) {}

    Timer timer;
    Stage stage = Stage::kIdle;
    int index = 0;
    bool send_posted = false;
    bool receive_posted = false;
    Flows::Id flow = 0;
    std::uint64_t uncounted_bytes = 0;
    double inflation = 1;  ///< the path's, and the noise
    Duration since{};      ///< the sender's time up to here is in its probe
  };

  void on_entry(int member, const Entry& entry) override;
  void on_halt_changed(int member) override;

  void post_next_round(int member, int channel);
  void post(int connection, bool as_sender);
  void on_timer(int connection);
  void finish_message(int connection);
  Route route_of(int connection) const;
  void note_use(int connection) const;
  LaneCounters& sender_counters(int connection) const {
    return plan().counters(plan().paths()[connection].send_lane);
  }
  Duration lap(Wire& wire) const;

  const Network& network_;
  NetworkNoise& noise_;
  Flows& flows_;
  TimerQueue& timers_;
  std::vector<Cursor> cursors_;
  std::vector<int> open_channels_;  ///< by member
  std::deque<Wire> wires_;
};

}  // namespace faultline::sim
