// Runs each rank's calls in order, one at a time for each communicator, as a CUDA stream does. When a call reaches
// the head of its queue it enters an op, which it shares with its peers' calls. When the op lets it go, the probe
// is told, the rank is woken if it waits, and the next call begins.
#include "faultline/sim/streams.hpp"

#include <algorithm>
#include <utility>

#include "faultline/sim/flow_operation.hpp"

namespace faultline::sim {

Streams::Streams(World& world)
    : world_(world),
      slots_(world.job.slots),
      streams_(static_cast<std::size_t>(world.job.rank_count()) * slots_),
      frozen_(world.job.rank_count()),
      calls_on_nvlink_(world.job.rank_count()) {
  const Job& job = world.job;
  for (Probe& probe : world.probes) probe.reserve_communicators(slots_);
  for (int id = 0; id < std::ssize(job.communicators); ++id) {
    const Ranks& ranks = job.communicators[id].ranks;
    std::vector<int> places;
    std::vector<int> slots;
    for (const Rank rank : ranks) {
      places.push_back(world.probes[rank].add_communicator(id));
      slots.push_back(job.slot_of(rank, id));
    }
    // Members mostly have it in the same slot, and then an exit needs no look into the job's table.
    const int common_slot =
        std::ranges::count(slots, slots.front()) == std::ssize(slots) ? slots.front() : Job::kNone;
    Rendezvous& rendezvous = rendezvous_.emplace_back(
        world, job.communicator(id), places, [this, id, common_slot](Operation& operation, int member) {
          on_exit(
              operation, member,
              common_slot != Job::kNone ? common_slot : world_.job.slot_of(operation.plan().rank_of(member), id));
        });
    for (int member = 0; member < std::ssize(ranks); ++member)
      stream(ranks[member], slots[member]) = {.rendezvous = &rendezvous,
                                              .place_in_probe = places[member],
                                              .member = member,
                                              .uses_nvlink = rendezvous.uses_nvlink(),
                                              .neighbours = {ranks[(member + ranks.size() - 1) % ranks.size()],
                                                             kNoRank, ranks[(member + 1) % ranks.size()]}};
  }
}

void Streams::issue(Rank rank, int slot, const Call& call, int uneven, bool halt_midway) {
  Stream& queue = stream(rank, slot);
  world_.probes[rank].issue(queue.place_in_probe, call.signature, world_.now());
  (queue.unfinished++ == 0 ? queue.head : queue.behind.emplace_back()) = {call, uneven, halt_midway};
  if (queue.uses_nvlink) ++calls_on_nvlink_[rank];
  start_head(rank, queue);
}

Call Streams::call_of(Rank rank, const Exchange& exchange) const {
  if (!is_in(rank, exchange.slot) || std::abs(exchange.send_offset) > 1 || std::abs(exchange.receive_offset) > 1)
    return world_.job.call_of(rank, exchange);
  const std::array<Rank, 3>& neighbours = stream(rank, exchange.slot).neighbours;
  return {exchange.signature, neighbours[exchange.send_offset + 1], neighbours[exchange.receive_offset + 1]};
}

Rendezvous::Pair& Streams::pair_of(Stream& stream, Rank from, Rank to, const Signature& signature) {
  for (Rendezvous::Pair* pair : stream.recent_pairs) {
    if (pair != nullptr && pair->from == from && pair->to == to && pair->signature == signature) return *pair;
  }
  std::shift_right(stream.recent_pairs.begin(), stream.recent_pairs.end(), 1);
  return *(stream.recent_pairs.front() = &stream.rendezvous->pair(from, to, signature));
}

void Streams::start_head(Rank rank, Stream& stream) {
  if (stream.seat_count > 0 || stream.unfinished == 0 || frozen_[rank]) return;
  const Call& call = stream.head.call;
  world_.probes[rank].enter(stream.place_in_probe, call, world_.now());

  Rendezvous& rendezvous = *stream.rendezvous;
  const auto take_seat = [&](Operation& operation, int member) {
    stream.seats[stream.seat_count++] = {&operation, member};
  };
  if (call.signature.op != Op::kSendRecv)
    take_seat(rendezvous.collective(++stream.collectives, call.signature, stream.head.uneven), stream.member);
  if (call.send_to != kNoRank)
    take_seat(rendezvous.send(pair_of(stream, rank, call.send_to, call.signature), rank), 0);
  if (call.receive_from != kNoRank)
    take_seat(rendezvous.send(pair_of(stream, call.receive_from, rank, call.signature), rank), 1);
  // Every op takes time, so none of these ends, and changes the parts, during the loop.
  for (const SeatInOp& seat : stream.taken_seats())
    seat.operation->enter(seat.member, halt_round(rank, stream, seat), world_.now());
}

void Streams::on_exit(const Operation& operation, int member, int slot) {
  // Members mostly leave in their order.
  constexpr int kAhead = 4;
  const Plan& plan = operation.plan();
  if (member + 2 * kAhead < plan.size()) {
    prefetch(world_.probes[plan.rank_of(member + 2 * kAhead)]);
    prefetch(stream(plan.rank_of(member + 2 * kAhead), slot));
    plan.participant(member + kAhead).probe->prefetch_call(plan.participant(member + kAhead).slot);
    if (const Stream& later = stream(plan.rank_of(member + kAhead), slot); later.unfinished > 1)
      prefetch(later.behind[later.next_behind]);
  }
  const Rank rank = plan.rank_of(member);
  Stream& queue = stream(rank, slot);
  if (operation.is_over()) over_.emplace_back(queue.rendezvous, &operation);
  if (queue.seats[0].operation == &operation) queue.seats[0] = queue.seats[1];
  if (--queue.seat_count > 0) return;
  world_.probes[rank].complete(queue.place_in_probe, world_.now());
  if (queue.uses_nvlink) --calls_on_nvlink_[rank];
  if (--queue.unfinished > 0) {
    queue.head = queue.behind[queue.next_behind++];
    if (2 * queue.next_behind >= queue.behind.size())
      queue.behind.erase(queue.behind.begin(),
                         queue.behind.begin() + static_cast<std::ptrdiff_t>(std::exchange(queue.next_behind, 0)));
  }
  completed_.emplace_back(rank, slot);
}

const std::vector<Rank>& Streams::take_completions() {
  for (const auto& [rendezvous, operation] : over_) rendezvous->retire(*operation);
  over_.clear();
  woken_.clear();
  for (const auto& [rank, slot] : completed_) {
    start_head(rank, stream(rank, slot));
    woken_.push_back(rank);
  }
  completed_.clear();
  return woken_;
}

int Streams::halt_round(Rank rank, const Stream& stream, const SeatInOp& seat) const {
  if (frozen_[rank]) return 0;
  return stream.head.halt_midway ? seat.operation->plan().schedule_index().middle_round(seat.member) : kNoRound;
}

void Streams::refresh_halts(Rank rank) {
  for (int slot = 0; slot < slots_; ++slot) {
    Stream& queue = stream(rank, slot);
    for (const SeatInOp& seat : queue.taken_seats())
      seat.operation->halt(seat.member, halt_round(rank, queue, seat));
    start_head(rank, queue);
  }
}

std::optional<int> Streams::halt_open_collective(Rank rank) {
  for (int slot = 0; slot < slots_; ++slot) {
    Stream& queue = stream(rank, slot);
    if (queue.seat_count == 0 || queue.head.call.signature.op == Op::kSendRecv) continue;
    const auto [operation, member] = queue.seats.front();
    if (operation->has_posted(member, operation->plan().schedule_index().middle_round(member))) continue;
    queue.head.halt_midway = true;
    refresh_halts(rank);
    return slot;
  }
  return std::nullopt;
}

void Streams::release_halts(Rank rank) {
  for (int slot = 0; slot < slots_; ++slot) {
    Stream& queue = stream(rank, slot);
    queue.head.halt_midway = false;
    for (Queued& queued : queue.behind) queued.halt_midway = false;
  }
  refresh_halts(rank);
}

void Streams::set_frozen(Rank rank, bool frozen) {
  frozen_[rank] = frozen;
  refresh_halts(rank);
}

void Streams::prefetch_calls(std::span<const Rank> ranks, int slot) const {
  const auto for_each_stream = [&](const auto& visit) {
    for (const Rank rank : ranks) {
      if (const Stream& queue = stream(rank, slot); queue.rendezvous != nullptr) visit(rank, queue);
    }
  };
  const auto for_each_pair = [&](const auto& visit) {
    for_each_stream([&](Rank rank, const Stream& queue) {
      for (const Rendezvous::Pair* pair : queue.recent_pairs) {
        if (pair != nullptr) visit(rank, *pair);
      }
    });
  };
  // Each loop follows the pointers that the one before has asked for.
  for (const Rank rank : ranks) {
    prefetch(world_.probes[rank]);
    prefetch(stream(rank, slot));
  }
  for_each_stream([&](Rank rank, const Stream& queue) {
    world_.probes[rank].prefetch_call(queue.place_in_probe);
    prefetch_bytes(queue.rendezvous, 64);
  });
  const Stream& first = stream(ranks.front(), slot);
  if (first.rendezvous != nullptr && first.rendezvous->is_in_one_domain() &&
      first.rendezvous->last_plan() != nullptr)
    first.rendezvous->last_plan()->prefetch_parts();
  if (first.recent_pairs.front() == nullptr) return;
  for_each_pair([](Rank, const Rendezvous::Pair& pair) { prefetch(pair); });
  for_each_stream([](Rank, const Stream& queue) { queue.rendezvous->prefetch_live(); });
  for_each_pair([&](Rank, const Rendezvous::Pair& pair) {
    if (pair.waiting == nullptr) return prefetch_bytes(pair.plan.get(), 64);
    prefetch(*pair.plan);
    prefetch_bytes(pair.waiting, sizeof(FlowOperation));
    prefetch(world_.probes[pair.waiting_caller]);
    prefetch(stream(pair.waiting_caller, slot));
  });
  for_each_pair([&](Rank, const Rendezvous::Pair& pair) {
    if (pair.waiting == nullptr) return;
    pair.plan->prefetch_parts();
    world_.probes[pair.waiting_caller].prefetch_call(stream(pair.waiting_caller, slot).place_in_probe);
  });
}

std::optional<Streams::Quiet> Streams::quiet(Rank rank, const Collective& collective) {
  Rendezvous& rendezvous = *stream(rank, collective.slot).rendezvous;
  PricedPlan& plan = rendezvous.collective_plan(collective.agreed(), collective.uneven);
  if (!rendezvous.is_in_one_domain()) return std::nullopt;
  const PricedPlan::Price& price = plan.price(world_.network);
  if (!price.impaired.empty() || !price.profile.in_lockstep) return std::nullopt;
  for (int member = 0; member < plan.size(); ++member) {
    if (calls_on_nvlink_[plan.rank_of(member)] > 0) return std::nullopt;
  }
  return Quiet{&plan, &price.profile};
}

void Streams::repeat(Rank rank, int slot, const Quiet& collective, int count, Duration compute, Duration period) {
  Stream& queue = stream(rank, slot);
  queue.collectives += count;
  world_.probes[rank].begin_compute(world_.now());
  world_.probes[rank].repeat(queue.place_in_probe, collective.plan->signature(), count, world_.now(), compute,
                             period);
  collective.plan->defer(queue.member, *collective.profile,
                         (period - compute - collective.profile->duration) * count, count);
}

void Streams::on_links_changed() {
  for (Rendezvous& rendezvous : rendezvous_) rendezvous.on_links_changed();
}

void Streams::publish(Duration since) {
  for (Rendezvous& rendezvous : rendezvous_) rendezvous.publish(since);
}

}  // namespace faultline::sim
