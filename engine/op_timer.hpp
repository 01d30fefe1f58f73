#pragma once

#include "faultline/engine/history.hpp"
#include "faultline/engine/network_noise.hpp"

namespace faultline::engine {

/// The time of a communicator's op number `sequence`, counted from 0, once its last member has entered.
using GivenTime = std::function<Duration(int communicator, std::uint64_t sequence)>;

/// Works out when each member leaves the ops of a series, from when each has entered.
class OpTimer {
 public:
  /// `watched` says by Transport whether anybody asks for the time on its wires.
  OpTimer(const Job& job, Catalogue& catalogue, Conditions& conditions, std::array<bool, 2> watched,
          GivenTime given)
      : catalogue_(catalogue), conditions_(conditions), noise_(job), watched_(watched), given_(std::move(given)) {}

  /// One cohort's side of the ops. Without a part, its ranks never come.
  struct Party {
    History* history = nullptr;
    Part* part = nullptr;
  };

  /// Nobody leaves before `earliest`. Async calls that run beside these ops may end later than they were to.
  void time(Series& series, std::span<const Party> parties, Time earliest);

 private:
  /// The columns of one side.
  struct Cells {
    const Time* entry = nullptr;
    const double* load = nullptr;
    Time* began = nullptr;
    Time* exit = nullptr;
    Time* lost = nullptr;
  };

  /// An op on a bottleneck.
  struct User {
    int group = 0;
    Time start = 0;
    Time work = 0;
    Time alone = 0;
    Time goal = 0;  ///< the progress of all at which it ends
  };

  /// Of two ops while they share a rank's ports.
  struct Paces {
    double own = 1;
    double its = 1;
    Transport transport = Transport::kNic;  ///< of the port that decides
  };

  struct Rival {
    int side = 0;
    std::vector<Row*>* queue = nullptr;
    std::size_t place = 0;
    Paces paces;
  };

  std::span<const Seating::Seat> seats_of(int group) const { return series_->seating->seats_of(group); }
  Time entry_of(Seating::Seat seat) const { return cells_[seat.side].entry[seat.index]; }
  Paces paces_beside(const Series& other, const Condition& condition = {}) const;
  void find_rivals(std::span<const Party> parties);
  template <class Value>
  void most_by_group(Value* Cells::*column, std::vector<double>& most) const;
  void time_plain_groups();
  void time_group(int group, double crowding = 1);
  void set_pace(int group);
  std::pair<double, double> stretch_and_volume_of(int group, const Price& price) const;
  Time head_start_of(int group, const Profile& profile, Time filled) const;
  void leave(int group, const Profile* profile, Time began, Time end, Time floor);
  void pass(int group, Time filled, double crowding);
  void let_through(int group, const Price& price, Time time, double progress, const std::vector<int>& halts);
  void share_links(std::span<const Party> parties);
  std::pair<Time, Time> movement_of(int group) const;
  void share(const Bottleneck& bottleneck);
  void delay_groups();
  void contend(std::span<const Party> parties);
  void share_ports(const Rival& rival, const Party& party);
  void add_extra_wire(History& history, Part& part, Transport transport, const Time* lost);

  Catalogue& catalogue_;
  Conditions& conditions_;
  NetworkNoise noise_;
  std::array<bool, 2> watched_;
  GivenTime given_;
  std::map<const Seating*, std::uint64_t> sequences_;
  // Of the ops at hand.
  Series* series_ = nullptr;
  std::deque<Part> stand_ins_;  ///< for sides that never come
  std::vector<Cells> cells_;
  std::vector<Time> filled_;  ///< by group: when its last member has entered
  std::vector<Time> ends_;
  std::vector<Time> delays_;
  bool is_dispatch_ = false;
  std::vector<User> users_;
  std::vector<Rival> rivals_;
  std::shared_ptr<Passages> passages_;
  std::vector<std::pair<Seating::Seat, Time>> let_through_;
  Time earliest_ = 0;
  Time first_began_ = 0;
  Time first_exit_ = 0;
  Time last_exit_ = 0;
};

}  // namespace faultline::engine
