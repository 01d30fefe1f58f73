// Runs each rank's calls in order, one at a time for each communicator, as a CUDA stream does. When a call reaches
// the head of its queue it enters an op, which it shares with its peers' calls. When the op lets it go, the probe
// is told, the rank is woken if it waits, and the next call begins.
#include "faultline/sim/step/streams.hpp"

#include <algorithm>
#include <utility>

namespace faultline::sim {

Streams::Streams(World& world)
    : world_(world),
      is_frozen_(world.job.rank_count()),
      streams_(is_frozen_.size(), std::vector<Stream>(world.job.slots)) {
  for (int id = 0; id < std::ssize(world.job.communicators); ++id) {
    Rendezvous& rendezvous =
        rendezvous_.emplace_back(world, id, [this, id](const Operation& operation, Rank rank) {
          on_exit(operation, rank, world_.job.slot_of(rank, id));
        });
    int member = 0;
    for (const Rank rank : world.job.communicators[id].ranks)
      stream(rank, world.job.slot_of(rank, id)) = {&rendezvous, world.probes[rank].add_communicator(id), member++};
  }
}

void Streams::issue(Rank rank, int slot, const IssuedCall& call) {
  Stream& queue = stream(rank, slot);
  world_.probes[rank].issue(queue.place_in_probe, call.call.signature, world_.now());
  queue.calls.push_back(call);
  start_head(rank, queue);
}

void Streams::start_head(Rank rank, Stream& stream) {
  if (!stream.seats.empty() || stream.calls.empty() || is_frozen_[rank]) return;
  const IssuedCall& head = stream.calls.front();
  const Call& call = head.call;
  world_.probes[rank].enter(stream.place_in_probe, call, world_.now());
  const auto take_seat = [&](Operation& operation, int member) {
    const Seat& seat = stream.seats.emplace_back(Seat{&operation, member});
    operation.enter(member, {halt_round(rank, stream, seat), head.is_dispatch ? 1 : head.expert_load,
                             head.is_dispatch ? head.expert_load : 1});
  };
  Rendezvous& rendezvous = *stream.rendezvous;
  if (call.signature.op != Op::kSendRecv)
    take_seat(rendezvous.collective(++stream.collectives, call.signature, head.uneven), stream.member);
  if (call.send_to != kNoRank) take_seat(rendezvous.send(rank, call.send_to, call.signature), 0);
  if (call.receive_from != kNoRank) take_seat(rendezvous.send(call.receive_from, rank, call.signature), 1);
}

void Streams::on_exit(const Operation& operation, Rank rank, int slot) {
  Stream& queue = stream(rank, slot);
  if (operation.is_over()) over_.emplace_back(queue.rendezvous, &operation);
  queue.seats.erase(std::ranges::find(queue.seats, &operation, &Seat::operation));
  if (!queue.seats.empty()) return;
  world_.probes[rank].complete(queue.place_in_probe, world_.now());
  queue.calls.pop_front();
  completed_.emplace_back(rank, slot);
}

Rank Streams::next_woken() {
  for (const auto& [rendezvous, operation] : over_) rendezvous->retire(*operation);
  over_.clear();
  if (completed_.empty()) return kNoRank;
  const auto [rank, slot] = completed_.back();
  completed_.pop_back();
  start_head(rank, stream(rank, slot));
  return rank;
}

int Streams::halt_round(Rank rank, const Stream& stream, const Seat& seat) const {
  if (is_frozen_[rank]) return 0;
  return stream.calls.front().halts_midway ? seat.operation->plan().schedule_index().middle_round(seat.member)
                                           : kNoRound;
}

void Streams::refresh_halts(Rank rank) {
  for (int slot = 0; slot < world_.job.slots; ++slot) {
    Stream& queue = stream(rank, slot);
    for (const Seat& seat : queue.seats) seat.operation->halt(seat.member, halt_round(rank, queue, seat));
    start_head(rank, queue);
  }
}

std::optional<int> Streams::halt_open_collective(Rank rank) {
  for (int slot = 0; slot < world_.job.slots; ++slot) {
    Stream& queue = stream(rank, slot);
    if (queue.seats.empty() || queue.calls.front().call.signature.op == Op::kSendRecv) continue;
    const auto [operation, member] = queue.seats.front();
    if (operation->has_posted(member, operation->plan().schedule_index().middle_round(member))) continue;
    queue.calls.front().halts_midway = true;
    refresh_halts(rank);
    return slot;
  }
  return std::nullopt;
}

void Streams::release_halts(Rank rank) {
  for (int slot = 0; slot < world_.job.slots; ++slot) {
    for (IssuedCall& call : stream(rank, slot).calls) call.halts_midway = false;
  }
  refresh_halts(rank);
}

void Streams::set_frozen(Rank rank, bool frozen) {
  is_frozen_[rank] = frozen;
  refresh_halts(rank);
}

}  // namespace faultline::sim
