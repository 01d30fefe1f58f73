#pragma once

#include <deque>
#include <map>

#include "faultline/real/worker/engine.hpp"

namespace faultline::real {

/// One rank's calls, handed to its engine one at a time on each communicator.
class CallQueues {
 public:
  CallQueues(RankContext& context, Engine& engine, std::function<void(bool results_are_right)> on_done);

  void issue(int slot, const Call& call, int uneven, bool halt_midway, std::span<std::byte> data = {});
  int unfinished(int slot) const { return static_cast<int>(queues_[slot].calls.size()); }
  int place_in_probe(int slot) const { return queues_[slot].place_in_probe; }

  /// Ends the halts of calls that have not begun.
  void forget_halts();

 private:
  struct Planned {
    std::unique_ptr<Schedule> schedule;
    ScheduleIndex schedule_index;
  };

  struct Queued {
    Call call;
    int uneven = Collective::kEven;
    bool halts = false;
    std::span<std::byte> data;
  };

  struct Queue {
    int communicator = Job::kNone;
    int place_in_probe = 0;
    std::deque<Queued> calls;
    std::uint64_t collectives = 0;
    std::map<std::pair<Rank, Rank>, std::uint64_t> sends;
    std::map<std::tuple<Signature, int, std::vector<Rank>>, Planned> plans;
  };

  void start_head(Queue& queue);

  RankContext& context_;
  Engine& engine_;
  std::function<void(bool)> on_done_;
  std::deque<Queue> queues_;  ///< by slot
};

}  // namespace faultline::real
