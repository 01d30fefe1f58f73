#pragma once

#include <deque>

#include "faultline/sim/steady/steady_rank.hpp"
#include "faultline/sim/steady/step_table.hpp"

namespace faultline::sim {

/// Works out when each op of a step ends, for ranks and links that do not change meanwhile.
class StepSolver {
 public:
  StepSolver(World& world, StepTable& table, Duration report_period);

  enum class Outcome {
    kSolved,
    kNotSteady,  ///< a link is down, or a report would have to show an op under way
    kIrregular,  ///< ranks wait for each other for good, or some end the step while ops go on
  };

  /// Moves the ranks from the end of a step, or from the job's start, to the end of the next.
  Outcome solve(std::vector<SteadyRank>& ranks, std::optional<Duration> checkpoint);

 private:
  struct Runner {
    const Action* next = nullptr;
    const Seat* seats = nullptr;
    std::array<int, 2> queued{};  ///< unfinished calls, by Transport
    int open_seats = 0;
    bool is_waiting = false;
  };

  struct Queue {
    struct Entry {
      const Seat* seat = nullptr;
      Duration time{};  ///< of its issue, and once it is done of its end
    };

    std::vector<Entry> entries;  ///< that no wait has passed yet
    std::size_t done = 0;
    Duration free_at{};
  };

  /// For an op that shares links, or may.
  struct Mover {
    Mover(StepSolver& solver, int series);

    Timer launch;
    Transfer transfer;
    double goal = 1;
    std::vector<Duration> delays;  ///< by load, over the step
  };

  struct Member {
    Rank rank = 0;
    int queue = Action::kNone;
  };

  /// The next op of a series.
  struct Gathering {
    int entered = 0;
    int size = 0;
    int done = 0;
    bool is_alone = true;
    bool in_lockstep = true;
    bool may_be_alone = true;
    std::array<bool, 2> uses{};
    Duration filled_at{};
    Duration begun = -kNever;  ///< the latest entry, less that member's slack
    Duration duration{};
    Duration* ends = nullptr;
    std::size_t first_member = 0;
    Mover* mover = nullptr;
  };

  bool reset(std::uint64_t step);
  void run();
  void advance(Rank rank);
  bool pass_wait(Rank rank, const Action& wait);
  void enter(const Seat& seat, Duration at, const Runner* blocked);
  void begin(int series);
  void launch(int series);
  void on_transfer_done(int series);
  void finish(int series, Duration end);
  void leave_queue(const Member& member, const Gathering& op, Duration exit);
  void run_repeats(Gathering& op);
  Duration noisy_duration(int series);
  void spread_delays();
  Queue& queue_of(Rank rank, int queue) { return queues_[queue * runners_.size() + rank]; }

  World& world_;
  StepTable& table_;
  Duration report_period_;
  TimerQueue timers_;
  Traffic traffic_;
  std::span<SteadyRank> ranks_;
  std::vector<Runner> runners_;
  std::vector<Queue> queues_;
  std::vector<Gathering> ops_;
  std::vector<Member> members_;
  std::deque<Mover> movers_;
  std::vector<int> full_;
  std::vector<Rank> ready_;
  std::vector<double> noise_factors_;
  std::uint64_t priced_version_ = 0;  ///< of the network
  Duration last_op_end_{};
  bool has_long_op_ = false;
  bool has_long_drain_ = false;
};

}  // namespace faultline::sim
