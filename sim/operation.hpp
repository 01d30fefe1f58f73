#pragma once

#include "faultline/sim/plan.hpp"

namespace faultline::sim {

/// One collective, or one direction of a send_recv, from its first member's entry to its last member's exit.
class Operation {
 public:
  /// Hears of each member that has done its part. It must not call back into the operation.
  using ExitListener = std::function<void(Operation&, int member, Duration at)>;

  struct Entry {
    Duration at{};              ///< on the member's own clock, which may be ahead of the simulation's
    int halt_round = kNoRound;  ///< the member will post nothing from this round on
    bool is_alone = false;      ///< the member waits for this call, and has no other on the op's ports
  };

  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  const Plan& plan() const { return plan_; }
  int size() const { return size_; }
  bool is_full() const { return entered_ == size_; }
  bool is_over() const { return exited_ == size_; }

  void enter(int member, const Entry& entry) {
    seats_[member] = {Presence::kInside, entry.halt_round, entry.at};
    ++entered_;
    on_entry(member, entry);
  }

  /// Called once all members have entered. Before `horizon` there is no report, and no fault begins or ends.
  virtual void begin(Duration /*horizon*/) {}

  /// kNoRound lets the member go on.
  void halt(int member, int round) {
    seats_[member].halt_round = round;
    on_halt_changed(member);
  }

  /// Whether the member has posted anything of that round or a later one.
  virtual bool has_posted(int member, int round) = 0;

  virtual void on_links_changed() = 0;

  /// Brings the probes up to date with an op that was under way already at `since`.
  virtual void publish(Duration since) = 0;

 protected:
  enum class Presence { kAbsent, kInside, kLeft };

  struct Seat {
    Presence presence = Presence::kAbsent;
    int halt_round = kNoRound;
    Duration entered_at{};
  };

  Operation(const Plan& plan, const ExitListener& on_exit)
      : plan_(plan),
        on_exit_(on_exit),
        size_(plan.size()),
        many_seats_(size_ > 2 ? size_ : 0),
        seats_(size_ > 2 ? many_seats_.data() : two_seats_.data()) {}

  const Seat& seat(int member) const { return seats_[member]; }

  void exit(int member, Duration at) {
    seats_[member].presence = Presence::kLeft;
    ++exited_;
    on_exit_(*this, member, at);
  }

 private:
  virtual void on_entry(int member, const Entry& entry) = 0;
  virtual void on_halt_changed(int member) = 0;

  const Plan& plan_;
  const ExitListener& on_exit_;
  int size_;
  std::array<Seat, 2> two_seats_;  ///< most ops are sends, which so need no second allocation
  std::vector<Seat> many_seats_;
  Seat* seats_;
  int entered_ = 0;
  int exited_ = 0;
};

}  // namespace faultline::sim
