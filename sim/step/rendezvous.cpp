#include "faultline/sim/step/rendezvous.hpp"

#include <utility>

namespace faultline::sim {

Operation& Rendezvous::collective(std::uint64_t sequence, const Signature& signature, int uneven) {
  for (Live& live : live_) {
    if (live.sequence == sequence && live.operation.plan().signature() == signature) return live.operation;
  }
  std::optional<WatchedPlan>& plan = plans_[{signature, uneven}];
  if (!plan)
    plan.emplace(world_.job.schedule(communicator_, signature, uneven), signature, communicator_.ranks(), id_,
                 world_);
  return live_.emplace_back(sequence, *plan, on_exit_, world_).operation;
}

Operation& Rendezvous::send(Rank from, Rank to, const Signature& signature) {
  Pair& pair = pairs_[{from, to, signature}];
  if (pair.waiting != nullptr) return *std::exchange(pair.waiting, nullptr);
  if (!pair.plan)
    pair.plan.emplace(communicator_.schedule(signature, from, to), signature, Ranks{from, to}, id_, world_);
  return *(pair.waiting = &live_.emplace_back(0, *pair.plan, on_exit_, world_).operation);
}

void Rendezvous::retire(const Operation& operation) {
  live_.erase(std::ranges::find(live_, &operation, [](const Live& live) { return &live.operation; }));
}

}  // namespace faultline::sim
