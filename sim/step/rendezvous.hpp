#pragma once

#include <list>
#include <map>

#include "faultline/sim/step/operation.hpp"

namespace faultline::sim {

/// Where the calls of one communicator's members meet and become ops. Calls that disagree never meet: each side
/// waits in an op of its own for members who will not come.
class Rendezvous {
 public:
  Rendezvous(World& world, int id, Operation::ExitListener on_exit)
      : world_(world), id_(id), communicator_(world.job.communicator(id)), on_exit_(std::move(on_exit)) {}

  /// The op that a member must enter with its collective number `sequence`.
  Operation& collective(std::uint64_t sequence, const Signature& signature, int uneven);

  /// The op that either end of a send must enter; the sender is its member 0.
  Operation& send(Rank from, Rank to, const Signature& signature);

  /// Deletes an op that is over. That cannot be done inside the op's own call, in which it ends.
  void retire(const Operation& operation);

  void for_each_open_op(const auto& visit) {
    for (Live& live : live_) {
      if (!live.operation.is_over()) visit(live.operation);
    }
  }

 private:
  struct Live {
    Live(std::uint64_t number, const WatchedPlan& plan, const Operation::ExitListener& on_exit, World& world)
        : sequence(number), operation(plan, on_exit, world) {}

    std::uint64_t sequence;
    Operation operation;
  };

  /// All sends of one signature from one rank to another.
  struct Pair {
    std::optional<WatchedPlan> plan;
    Operation* waiting = nullptr;
  };

  World& world_;
  int id_;
  Communicator communicator_;
  Operation::ExitListener on_exit_;
  std::map<std::pair<Signature, int>, std::optional<WatchedPlan>> plans_;
  std::map<std::tuple<Rank, Rank, Signature>, Pair> pairs_;
  std::list<Live> live_;
};

}  // namespace faultline::sim
