#pragma once

#include <span>

#include "faultline/sim/plan.hpp"
#include "faultline/sim/timers.hpp"

namespace faultline::sim {

class Transfer;

/// Who wants how much of each link, in the flow fidelity. A link that cannot give all its users the rate that they
/// would have alone is crowded, and limits their pace.
class Traffic {
 public:
  Traffic(const Network& network, TimerQueue& timers);
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;
  ~Traffic();

 private:
  friend class Transfer;
  struct User;
  struct Link;

  void join(Transfer& transfer, int load);
  void leave(Transfer& transfer, int load);
  User& user_of(const Transfer& transfer, int load);
  void note_change(LinkId link);
  void share_changed_links();
  void share(LinkId id);

  const Network& network_;
  TimerQueue& timers_;
  std::vector<Link> links_;
  std::vector<LinkId> changed_;  ///< in this instant
  std::vector<Transfer*> limited_anew_;
  Timer sharing_timer_;
};

/// All the traffic of one op, moving at one pace over all its links: back-pressure, in closed form.
class Transfer {
 public:
  Transfer(Traffic& traffic, std::function<void()> on_done);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { stop(); }

  /// Moves `fraction` of an op that takes `alone` when it has its links to itself. The loads must stay in place.
  void start(std::span<const Load> loads, Duration alone, double fraction);
  void stop();
  bool is_moving() const { return is_moving_; }

  /// The fraction of the op that is still to move.
  double left() const;

  /// The time that its messages have lost to other traffic since the last call, by load. Empty if there is none.
  std::vector<Duration> take_delays();
  /// The same for one that has stopped. `sums` may begin empty.
  void add_delays_to(std::vector<Duration>& sums);

 private:
  friend class Traffic;

  /// So many of its links let it go at this share of its own pace.
  struct Limit {
    double pace = 1;
    int links = 0;
  };

  void set_limit(Traffic::User& user, double pace);
  void charge_delay(Traffic::User& user);
  void follow_tightest_limit();

  Traffic& traffic_;
  std::function<void()> on_done_;
  Timer timer_;
  std::span<const Load> loads_;
  bool is_moving_ = false;
  Duration alone_{};
  double pace_ = 1;
  double left_ = 0;  ///< at `paced_at_`
  Duration paced_at_{};
  std::vector<Limit> limits_;  ///< those below 1, the tightest first
  std::vector<Duration> delays_;
};

}  // namespace faultline::sim
