#pragma once

#include <optional>

#include "faultline/sim/streams.hpp"

namespace faultline::sim {

/// One thing that a rank does. Stretches are written out, and calls name their ops by a seat.
struct Action {
  enum class Kind : std::uint8_t { kEndStep, kInput, kCompute, kBlockingCall, kQueuedCall, kWait, kStop };
  static constexpr int kNone = -1;

  Kind kind = Kind::kStop;
  int slot = 0;
  int queue = 0;            ///< of a queued call or a wait: among the slots on which the program queues calls
  int seat = kNone;         ///< among the rank's
  int second_seat = kNone;  ///< of a call that both sends and receives
  /// Of a wait: the calls that may stay unfinished. Of a compute: how often it and the call after it come in a
  /// row.
  int count = 0;
  Compute compute;
};

/// All ops of one plan in a step.
struct OpSeries {
  PricedPlan* plan = nullptr;
  const Profile* profile = nullptr;
  int ops = 0;
  std::size_t first_op = 0;          ///< in the table's list of ends
  std::array<bool, 2> uses{};        ///< by Transport
  std::vector<Duration> extra_wire;  ///< by lane, or empty: what other traffic adds to one op, on average
};

/// A rank's place in a series.
struct Seat {
  int series = Action::kNone;  ///< kNone where the rank's slot holds no communicator
  int member = 0;
  int place_in_probe = 0;
  int first_lane = 0;  ///< in the plan
  Call call;
};

/// The calls of all ranks in one step, and when each op ended in the last two steps that were solved.
class StepTable {
 public:
  /// Nothing if the step is too large, or mixes sends and async calls on one communicator.
  static std::optional<StepTable> make(const Job& job, Streams& streams);

  /// From the end of the step before. The last action is kStop.
  const Action* actions_of(Rank rank) const { return programs_[job_->ranks[rank].program].actions.data(); }
  int queues() const { return queues_; }

  std::size_t first_seat_of(Rank rank) const { return first_seats_[rank]; }
  const std::vector<Seat>& seats() const { return seats_; }

  std::vector<OpSeries>& series() { return series_; }
  const std::vector<OpSeries>& series() const { return series_; }

  /// When each op's last member left, series by series.
  Duration* ends(std::uint64_t step) { return ends_[step % 2].data(); }

 private:
  /// A call as a program has it. Each rank that runs the program gets a seat for it.
  struct Key {
    int slot = 0;
    Signature signature;
    int uneven = Collective::kEven;
    int send_offset = 0;
    int receive_offset = 0;

    auto operator<=>(const Key&) const = default;
  };

  struct FlatProgram {
    std::vector<Action> actions;
    std::vector<std::pair<Key, int>> keys;  ///< with how often a step makes each
  };

  class Flattener;

  explicit StepTable(const Job& job) : job_(&job), programs_(job.programs.size()) {}
  bool add_seats(Streams& streams);

  const Job* job_;
  std::vector<FlatProgram> programs_;
  int queues_ = 0;  ///< the most that any program has
  std::vector<std::size_t> first_seats_;
  std::vector<Seat> seats_;
  std::vector<OpSeries> series_;
  std::array<std::vector<Duration>, 2> ends_;
};

}  // namespace faultline::sim
