#pragma once

#include "faultline/sim/operation.hpp"
#include "faultline/sim/priced_plan.hpp"
#include "faultline/sim/world.hpp"

namespace faultline::sim {

/// Where the calls of one communicator's members meet and become ops. Calls that disagree never meet: each side
/// waits in an op of its own for members who will not come.
class Rendezvous {
 public:
  /// `slots` are the communicator's places in its members' probes.
  Rendezvous(World& world, Communicator communicator, std::vector<int> slots, Operation::ExitListener on_exit);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous() { live_.clear(); }  // before their plans

  /// The op that a member must enter with its collective number `sequence`.
  Operation& collective(std::uint64_t sequence, const Signature& signature, int uneven);

  /// All sends of one signature from one rank to another.
  struct Pair {
    Rank from = 0;
    Rank to = 0;
    Signature signature;
    std::unique_ptr<PricedPlan> plan;
    Operation* waiting = nullptr;
    Rank waiting_caller = kNoRank;
  };

  /// The reference stays valid.
  Pair& pair(Rank from, Rank to, const Signature& signature);

  /// The op that either end of a send must enter; the sender is its member 0.
  Operation& send(Pair& pair, Rank caller);

  /// Deletes an op that is over. That cannot be done inside the op's own call, in which it ends.
  void retire(const Operation& operation);

  PricedPlan& collective_plan(const Signature& signature, int uneven);

  const Ranks& ranks() const { return communicator_.ranks(); }
  void on_links_changed();
  void publish(Duration since);

 private:
  struct Live {
    OperationStore::Handle operation;
    std::uint64_t sequence = 0;
  };

  Operation& open(PricedPlan& plan, std::uint64_t sequence);
  std::unique_ptr<PricedPlan> make_plan(std::unique_ptr<Schedule> schedule, const Signature& signature,
                                        const std::vector<Rank>& ranks);

  World& world_;
  std::vector<Live> live_;  ///< the oldest first
  PricedPlan* last_plan_ = nullptr;
  Communicator communicator_;
  std::vector<int> slots_;

  Operation::ExitListener on_exit_;
  std::map<std::pair<Signature, int>, std::unique_ptr<PricedPlan>> plans_;
  std::map<std::tuple<Rank, Rank, Signature>, Pair> pairs_;
};

}  // namespace faultline::sim
