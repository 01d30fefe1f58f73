// Runs each rank's calls in order, one at a time for each communicator, as a CUDA stream does. When a call reaches
// the head of its queue it enters an op, which it shares with its peers' calls. When the op lets it go, the probe
// is told, the rank is woken if it waits, and the next call begins.
#include "faultline/sim/streams.hpp"

#include <algorithm>
#include <utility>

namespace faultline::sim {

Streams::Streams(World& world)
    : world_(world),
      needs_order_(world.probes.front().has_view()),
      callers_(world.job.rank_count()),
      columns_(world.job.slots) {
  const Job& job = world.job;
  int columns = 1;
  for (Rank rank = 0; rank < job.rank_count(); ++rank) {
    std::size_t communicators = 0;
    for (int slot = 0; slot < job.slots; ++slot) {
      if (job.communicator_of(rank, slot) == Job::kNone) continue;
      ++communicators;
      if (columns_[slot] == 0) columns_[slot] = columns++;
    }
    world.probes[rank].reserve_communicators(communicators);
  }
  streams_.resize(columns * callers_.size());
  for (int id = 0; id < std::ssize(job.communicators); ++id) add_communicator(id);
}

void Streams::add_communicator(int id) {
  const Job& job = world_.job;
  const Ranks& ranks = job.communicators[id].ranks;
  std::vector<int> places;
  std::vector<int> slots;
  std::array<bool, 2> uses{};
  for (std::size_t member = 0; member < ranks.size(); ++member) {
    places.push_back(world_.probes[ranks[member]].add_communicator(id));
    slots.push_back(job.slot_of(ranks[member], id));
    if (member > 0) uses[static_cast<std::size_t>(job.cluster.transport(ranks[member - 1], ranks[member]))] = true;
  }
  // Members mostly have it in the same slot, and then an exit needs no look into the job's table.
  const int common_slot =
      std::ranges::count(slots, slots.front()) == std::ssize(slots) ? slots.front() : Job::kNone;
  Rendezvous& rendezvous = rendezvous_.emplace_back(
      world_, job.communicator(id), places,
      [this, id, common_slot](Operation& operation, int member, Duration at) {
        const Rank rank = operation.plan().rank_of(member);
        on_exit(operation, rank, common_slot != Job::kNone ? common_slot : world_.job.slot_of(rank, id), at);
      });
  for (int member = 0; member < std::ssize(ranks); ++member)
    stream(ranks[member], slots[member]) = {
        .rendezvous = &rendezvous, .place_in_probe = places[member], .member = member, .uses = uses};
}

void Streams::issue(Rank rank, int slot, const IssuedCall& call) {
  Stream& queue = stream(rank, slot);
  Caller& caller = callers_[rank];
  world_.probes[rank].issue(queue.place_in_probe, call.call.signature, caller.clock);
  (queue.unfinished++ == 0 ? queue.head : queue.behind.emplace_back()) = {call, caller.clock};
  for (const std::size_t transport : {0, 1}) caller.calls[transport] += queue.uses[transport] ? 1 : 0;
  start_head(rank, queue);
}

Call Streams::call_of(Rank rank, const Exchange& exchange) const {
  const Stream& queue = stream(rank, exchange.slot);
  if (queue.rendezvous == nullptr) return {exchange.signature};
  return call_among(queue.rendezvous->ranks(), queue.member, exchange);
}

Rendezvous::Pair& Streams::pair_of(Stream& stream, Rank from, Rank to, const Signature& signature) {
  for (Rendezvous::Pair* pair : stream.recent_pairs) {
    if (pair != nullptr && pair->from == from && pair->to == to && pair->signature == signature) return *pair;
  }
  std::shift_right(stream.recent_pairs.begin(), stream.recent_pairs.end(), 1);
  return *(stream.recent_pairs.front() = &stream.rendezvous->pair(from, to, signature));
}

/// Calls on other communicators that could meet this one's on a port, or end in the midst of it.
bool Streams::has_other_calls(Rank rank, const Stream& stream) const {
  const auto has_others_on = [&](std::size_t transport) {
    const int calls = callers_[rank].calls[transport];
    return stream.uses[transport] ? calls > stream.unfinished : needs_order_ && calls > 0;
  };
  return has_others_on(0) || has_others_on(1);
}

void Streams::start_head(Rank rank, Stream& stream) {
  if (stream.seat_count > 0 || stream.unfinished == 0 || callers_[rank].is_frozen) return;
  const Call& call = stream.head.call;
  const Duration at = std::max({stream.head.issued_at, stream.free_at, world_.now()});
  world_.probes[rank].enter(stream.place_in_probe, call, at);

  const bool is_alone = stream.head.blocks && !has_other_calls(rank, stream);
  const auto take_seat = [&](Operation& operation, int member) {
    const SeatInOp& seat = stream.seats[stream.seat_count++] = {&operation, member};
    operation.enter(member, {at, halt_round(rank, stream, seat), is_alone});
    if (operation.is_full()) full_.push_back(&operation);
  };
  Rendezvous& rendezvous = *stream.rendezvous;
  if (call.signature.op != Op::kSendRecv)
    take_seat(rendezvous.collective(++stream.collectives, call.signature, stream.head.uneven), stream.member);
  if (call.send_to != kNoRank)
    take_seat(rendezvous.send(pair_of(stream, rank, call.send_to, call.signature), rank), 0);
  if (call.receive_from != kNoRank)
    take_seat(rendezvous.send(pair_of(stream, call.receive_from, rank, call.signature), rank), 1);
}

void Streams::on_exit(const Operation& operation, Rank rank, int slot, Duration at) {
  Stream& queue = stream(rank, slot);
  if (operation.is_over()) over_.emplace_back(queue.rendezvous, &operation);
  if (queue.seats[0].operation == &operation) queue.seats[0] = queue.seats[1];
  queue.free_at = std::max(queue.free_at, at);
  if (--queue.seat_count > 0) return;

  Caller& caller = callers_[rank];
  caller.clock = std::max(caller.clock, queue.free_at);
  world_.probes[rank].complete(queue.place_in_probe, queue.free_at);
  for (const std::size_t transport : {0, 1}) caller.calls[transport] -= queue.uses[transport] ? 1 : 0;
  if (--queue.unfinished > 0) {
    queue.head = queue.behind[queue.next_behind++];
    if (2 * queue.next_behind >= queue.behind.size())
      queue.behind.erase(queue.behind.begin(),
                         queue.behind.begin() + static_cast<std::ptrdiff_t>(std::exchange(queue.next_behind, 0)));
  }
  completed_.emplace_back(rank, slot);
}

Rank Streams::next_woken() {
  for (Operation* operation : full_) operation->begin(world_.horizon());
  full_.clear();
  for (const auto& [rendezvous, operation] : over_) rendezvous->retire(*operation);
  over_.clear();
  if (completed_.empty()) return kNoRank;
  const auto [rank, slot] = completed_.back();
  completed_.pop_back();
  start_head(rank, stream(rank, slot));
  return rank;
}

int Streams::halt_round(Rank rank, const Stream& stream, const SeatInOp& seat) const {
  if (callers_[rank].is_frozen) return 0;
  return stream.head.halts_midway ? seat.operation->plan().schedule_index().middle_round(seat.member) : kNoRound;
}

void Streams::refresh_halts(Rank rank) {
  for (int slot = 0; slot < world_.job.slots; ++slot) {
    Stream& queue = stream(rank, slot);
    for (const SeatInOp& seat : queue.taken_seats())
      seat.operation->halt(seat.member, halt_round(rank, queue, seat));
    start_head(rank, queue);
  }
}

std::optional<int> Streams::halt_open_collective(Rank rank) {
  for (int slot = 0; slot < world_.job.slots; ++slot) {
    Stream& queue = stream(rank, slot);
    if (queue.seat_count == 0 || queue.head.call.signature.op == Op::kSendRecv) continue;
    const auto [operation, member] = queue.seats.front();
    if (operation->has_posted(member, operation->plan().schedule_index().middle_round(member))) continue;
    queue.head.halts_midway = true;
    refresh_halts(rank);
    return slot;
  }
  return std::nullopt;
}

void Streams::release_halts(Rank rank) {
  for (int slot = 0; slot < world_.job.slots; ++slot) {
    Stream& queue = stream(rank, slot);
    queue.head.halts_midway = false;
    for (Queued& queued : queue.behind) queued.halts_midway = false;
  }
  refresh_halts(rank);
}

void Streams::set_frozen(Rank rank, bool frozen) {
  callers_[rank].is_frozen = frozen;
  refresh_halts(rank);
}

std::optional<Streams::Quiet> Streams::quiet(Rank rank, const Collective& collective) {
  const Stream& own = stream(rank, collective.slot);
  PricedPlan& plan = own.rendezvous->collective_plan(collective.agreed(), collective.uneven);
  const PricedPlan::Price& price = plan.price(world_.network);
  const bool is_noisy = world_.noise.is_on() && own.uses[static_cast<std::size_t>(Transport::kNic)];
  if (is_noisy || !plan.has_own_links() || !price.impaired.empty() || !price.profile.in_lockstep)
    return std::nullopt;
  for (const Rank member : own.rendezvous->ranks()) {
    const Stream& other = stream(member, collective.slot);
    if (other.unfinished > 0 || has_other_calls(member, other)) return std::nullopt;
  }
  return Quiet{&plan, &price.profile};
}

void Streams::repeat(Rank rank, int slot, const Quiet& collective, int count, Duration compute, Duration period) {
  Stream& queue = stream(rank, slot);
  Duration& clock = callers_[rank].clock;
  world_.probes[rank].begin_compute(clock);
  world_.probes[rank].repeat(queue.place_in_probe, collective.plan->signature(), count, clock, compute, period);
  collective.plan->defer(queue.member, *collective.profile,
                         (period - compute - collective.profile->duration) * count, count);
  queue.collectives += count;
  queue.free_at = clock += period * count;
}

void Streams::on_links_changed() {
  for (Rendezvous& rendezvous : rendezvous_) rendezvous.on_links_changed();
}

void Streams::publish(Duration since) {
  for (Rendezvous& rendezvous : rendezvous_) rendezvous.publish(since);
}

}  // namespace faultline::sim
