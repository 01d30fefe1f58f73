#pragma once

#include "faultline/sim/flows.hpp"
#include "faultline/sim/plan.hpp"

namespace faultline::sim {

class Transfer;

/// Who wants how much of each link. While a link can give all its users the rate that they would have alone, it
/// decides nothing; once it cannot, it is crowded, and its users become SimGrid flows that share it.
class Traffic {
 public:
  Traffic(const Network& network, Flows& flows, TimerQueue& timers)
      : network_(network), flows_(flows), timers_(timers), links_(network.links()) {}

 private:
  friend class Transfer;

  struct LinkUse {
    double demand = 0;  ///< bytes per second
    int connections = 0;
    std::vector<Transfer*> users;
  };

  bool is_crowded(LinkId link) const;

  const Network& network_;
  Flows& flows_;
  TimerQueue& timers_;
  std::vector<LinkUse> links_;
};

/// All the traffic of one op, moving at one pace over all its links: back-pressure, in closed form.
class Transfer {
 public:
  /// Time lost to other traffic on one link.
  struct Delay {
    int load = 0;
    Duration time{};
  };

  Transfer(Traffic& traffic, const std::vector<Load>& loads, std::function<void()> on_done);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { stop(); }

  /// Moves `fraction` of an op that takes `alone` when it has its links to itself.
  void start(Duration alone, double fraction);
  void stop();
  bool is_moving() const { return moving_; }

  /// The fraction of the op that is still to move.
  double left();

  /// Since the last call.
  std::vector<Delay> take_delays();

 private:
  struct Shared {
    int load = 0;
    int most_connections = 0;  ///< of all ops on that link, since the last settling
    Bandwidth capacity;
  };

  void settle();
  void withdraw();
  void share_crowded_links();
  void finish();
  void make_room_on(LinkId link);

  Traffic& traffic_;
  const std::vector<Load>& loads_;
  std::function<void()> on_done_;
  Timer timer_;
  bool moving_ = false;
  Duration alone_{};
  double left_ = 0;
  Duration settled_at_{};

  std::optional<Flows::Id> flow_;
  std::vector<Shared> shared_;  ///< the links on the flow's route
  double flow_bytes_ = 0;       ///< that stand for the whole op
  std::vector<Delay> delays_;
};

}  // namespace faultline::sim
