#pragma once

#include <deque>

#include "faultline/engine/plan.hpp"
#include "faultline/sim/step/world.hpp"

namespace faultline::sim {

using engine::Plan;

/// A plan whose lanes are in the probes of its members.
struct WatchedPlan : Plan {
  WatchedPlan(std::unique_ptr<Schedule> schedule, const Signature& signature, const Ranks& ranks, int communicator,
              World& world);

  std::vector<std::pair<int, int>> places;  ///< by lane: its communicator's in the probe, and its own there
};

/// One collective, or one direction of a send_recv, from its first member's entry to its last member's exit. Every
/// message of its schedule is a SimGrid comm.
class Operation {
 public:
  /// Hears of each member that has done its part. It must not call back into the operation.
  using ExitListener = std::function<void(const Operation&, Rank)>;

  struct Entry {
    int halt_round = kNoRound;  ///< the member will post nothing from this round on
    double sent_load = 1;       ///< factors on the size of each message, from uneven experts
    double received_load = 1;
  };

  Operation(const WatchedPlan& plan, const ExitListener& on_exit, World& world);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  const Plan& plan() const { return plan_; }
  bool is_over() const { return exited_ == plan_.size(); }

  void enter(int member, const Entry& entry);

  /// kNoRound lets the member go on.
  void halt(int member, int round);

  /// Whether the member has posted anything of that round or a later one.
  bool has_posted(int member, int round) const;

  void on_links_changed();

  /// Brings the probes up to date with messages that were under way already at `since`.
  void publish(Duration since);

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
    double load = 1;
    double inflation = 1;  ///< the path's, and the noise
    Duration since{};      ///< the sender's time up to here is in its probe
  };

  void post_next_round(int member, int channel);
  void post(int connection, bool as_sender);
  void on_timer(int connection);
  void finish_message(int connection);
  Route route_of(int connection) const;
  void note_use(int connection) const;
  LaneCounters& counters(int lane) const;
  LaneCounters& sender_counters(int connection) const { return counters(plan().paths()[connection].send_lane); }
  Duration lap(Wire& wire) const;

  const WatchedPlan& plan_;
  const ExitListener& on_exit_;
  World& world_;
  std::vector<Entry> entries_;  ///< by member
  int exited_ = 0;
  std::vector<Cursor> cursors_;
  std::vector<int> open_channels_;  ///< by member
  std::deque<Wire> wires_;
};

}  // namespace faultline::sim
