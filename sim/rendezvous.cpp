#include "faultline/sim/rendezvous.hpp"

#include <algorithm>
#include <utility>

#include "faultline/core/error.hpp"
#include "faultline/sim/flow_operation.hpp"
#include "faultline/sim/step_operation.hpp"

namespace faultline::sim {

Rendezvous::Rendezvous(World& world, Communicator communicator, std::vector<int> slots,
                       Operation::ExitListener on_exit)
    : world_(world),
      communicator_(std::move(communicator)),
      slots_(std::move(slots)),
      on_exit_(std::move(on_exit)) {}

Operation& Rendezvous::collective(std::uint64_t sequence, const Signature& signature, int uneven) {
  for (std::size_t newest_first = live_.size(); newest_first-- > 0;) {
    const Live& live = live_[newest_first];
    if (live.sequence == sequence && live.operation->plan().signature() == signature) return *live.operation;
  }
  return open(collective_plan(signature, uneven), sequence);
}

Rendezvous::Pair& Rendezvous::pair(Rank from, Rank to, const Signature& signature) {
  Pair& pair = pairs_[{from, to, signature}];
  if (!pair.plan)
    pair = {from, to, signature, make_plan(communicator_.schedule(signature, from, to), signature, {from, to})};
  return pair;
}

Operation& Rendezvous::send(Pair& pair, Rank caller) {
  if (pair.waiting != nullptr) {
    ensure(pair.waiting_caller != caller, "a send or receive blocks until its peer has come");
    return *std::exchange(pair.waiting, nullptr);
  }

  pair.waiting = &open(*pair.plan, 0);
  pair.waiting_caller = caller;
  return *pair.waiting;
}

PricedPlan& Rendezvous::collective_plan(const Signature& signature, int uneven) {
  const bool is_even = uneven == Collective::kEven;
  if (is_even && last_plan_ != nullptr && last_plan_->signature() == signature) return *last_plan_;
  std::unique_ptr<PricedPlan>& plan = plans_[{signature, uneven}];
  if (!plan)
    plan = make_plan(is_even ? communicator_.schedule(signature)
                             : communicator_.uneven_all_to_all(signature.type, world_.job.uneven_sizes[uneven]),
                     signature, communicator_.ranks());
  last_plan_ = plan.get();
  return *plan;
}

void Rendezvous::retire(const Operation& operation) {
  live_.erase(std::ranges::find(live_, &operation, [](const Live& live) { return live.operation.get(); }));
}

void Rendezvous::on_links_changed() {
  for (const Live& live : live_) {
    if (!live.operation->is_over()) live.operation->on_links_changed();
  }
}

void Rendezvous::publish(Duration since) {
  for (const Live& live : live_) {
    if (!live.operation->is_over()) live.operation->publish(since);
  }
  for (const auto& [signature, plan] : plans_) plan->credit_deferred();
  for (const auto& [ends, pair] : pairs_) pair.plan->credit_deferred();
}

Operation& Rendezvous::open(PricedPlan& plan, std::uint64_t sequence) {
  OperationStore::Handle operation;
  if (world_.fidelity == Fidelity::kStep) {
    operation = world_.operations.make<StepOperation>(plan, on_exit_, world_.network, world_.noise, world_.flows,
                                                      world_.timers);
  } else {
    operation = world_.operations.make<FlowOperation>(plan, on_exit_, world_.network, world_.noise, world_.traffic,
                                                      world_.timers);
  }
  return *live_.emplace_back(Live{std::move(operation), sequence}).operation;
}

std::unique_ptr<PricedPlan> Rendezvous::make_plan(std::unique_ptr<Schedule> schedule, const Signature& signature,
                                                  const std::vector<Rank>& ranks) {
  std::vector<Participant> members;
  members.reserve(ranks.size());
  for (const Rank rank : ranks)
    members.push_back({rank, &world_.probes[rank], slots_[communicator_.member_of(rank)]});
  return std::make_unique<PricedPlan>(std::move(schedule), signature, std::move(members), world_.network);
}

}  // namespace faultline::sim
