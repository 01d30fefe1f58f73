#include "faultline/sim/ranks.hpp"

namespace faultline::sim {

SimulatedRanks::SimulatedRanks(World& world, Streams& streams, Timeline& timeline, bool fuse)
    : world_(world),
      streams_(streams),
      timeline_(timeline),
      interpreter_(world.job, timeline, *this),
      fuses_(fuse),
      steps_(static_cast<int>(world.job.members().size()), world.job.checkpoint),
      states_(world.job.rank_count()) {
  for (Rank rank = 0; rank < world.job.rank_count(); ++rank) {
    State& state = states_[rank];
    state.wake.bind(world.timers, [this, rank] { wake(rank); });
    if (!world.job.has(rank)) continue;
    interpreter_.start(rank, state);
    state.wake.set(0s);
  }
}

void SimulatedRanks::wake(Rank rank) {
  State& state = states_[rank];
  // The other members of a fused stretch wake next, and make the same calls.
  if (const Ranks* members = std::exchange(state.leads, nullptr)) {
    for (const Rank member : *members) prefetch(states_[member]);
    const Program& program = *state.program;
    const Stretch& stretch = std::get<Stretch>(program[state.next]);
    streams_.prefetch_calls(*members, stretch.collective.slot);
    if (state.repeats == stretch.count && state.next + 1 < program.size()) {
      if (const std::optional<Collective> call = call_in(program[state.next + 1]))
        streams_.prefetch_calls(*members, call->slot);
    }
  }
  advance(rank);
}

void SimulatedRanks::advance(Rank rank) {
  State& state = states_[rank];
  if (state.wake.is_set()) return;
  state.is_computing = false;
  interpreter_.advance(rank, state);
}

bool SimulatedRanks::sleep(State& state, Duration time) const {
  if (time > 0s) state.wake.set(now() + time);
  return time == 0s;
}

bool SimulatedRanks::compute(Rank /*rank*/, State& state, Duration time) const {
  state.is_computing = true;
  state.wake.set(now() + time);
  return false;
}

bool SimulatedRanks::takes_over(Rank rank, State& state, const Stretch& stretch) {
  if (!fuses_ || stretch.count == 1) return false;
  if (std::exchange(state.has_yielded, true)) return fuse(rank, stretch);
  // The other members may get here within this same instant.
  state.wake.set(now());
  return true;
}

Duration SimulatedRanks::end_step(Rank rank, const State& state) {
  probe(rank).end_step(now());
  return steps_.end_step(state.step, now());
}

void SimulatedRanks::interrupt_compute(Rank rank, State& state) const {
  if (!std::exchange(state.is_computing, false)) return;
  state.work = scaled(state.wake.at() - world_.now(), 1 / state.condition.compute_factor);
  state.wake.cancel();
  world_.probes[rank].begin_host_work(world_.now());
}

void SimulatedRanks::set_condition(Rank rank, const Condition& condition) {
  State& state = states_[rank];
  if (state.program == nullptr) return;
  if (condition.dead || condition.compute_factor != state.condition.compute_factor) interrupt_compute(rank, state);
  const Condition before = std::exchange(state.condition, condition);
  state.next_change = timeline_.next_change(rank, world_.now());

  if (condition.dead != before.dead) streams_.set_frozen(rank, condition.dead);
  if (condition.dead) timeline_.note_effect(rank, Site::kCrash, world_.now());
  if (condition.gpu_hangs && !before.gpu_hangs && !condition.dead) {
    if (const auto slot = streams_.halt_open_collective(rank)) interpreter_.stop_gpu(rank, state, *slot);
  }
  if (!condition.gpu_hangs && std::exchange(state.gpu_stopped, false)) streams_.release_halts(rank);
  if (!state.wake.is_set()) state.wake.set(world_.now());
}

bool SimulatedRanks::fuse(Rank rank, const Stretch& stretch) {
  const int slot = stretch.collective.slot;
  if (!streams_.is_in(rank, slot)) return false;
  const Ranks& members = streams_.members_with(rank, slot);
  const State& self = states_[rank];
  const Duration now = world_.now();
  const auto compute_time = [&](Rank member) {
    State& state = states_[member];
    return scaled(interpreter_.time_of(member, state, stretch.compute), state.condition.compute_factor);
  };

  Duration horizon = next_report_;
  Duration slowest{};
  for (const Rank member : members) {
    const State& other = states_[member];
    const Condition& condition = other.condition;
    const bool in_step = other.program == self.program && other.step == self.step && other.next == self.next &&
                         other.repeats == self.repeats && !other.has_computed && other.work == 0s &&
                         other.has_yielded && (!other.wake.is_set() || other.wake.at() == now);
    if (!in_step || condition.stalled || condition.dead || condition.gpu_hangs || condition.mismatch) return false;
    horizon = std::min({horizon, other.next_gc, other.next_change});
    slowest = std::max(slowest, compute_time(member));
  }
  const std::optional<Streams::Quiet> collective = streams_.quiet(rank, stretch.collective);
  if (!collective) return false;
  const Duration period = slowest + collective->profile->duration;
  const auto count =
      static_cast<int>(std::min<std::int64_t>(stretch.count - self.repeats, (horizon - now - 1ns) / period));
  if (count < 1) return false;

  for (const Rank member : members) {
    State& state = states_[member];
    if (state.condition.compute_factor != 1) timeline_.note_effect(member, Site::kCompute, now);
    streams_.repeat(member, slot, *collective, count, compute_time(member), period);
    state.repeats += count;
    state.wake.set(now + period * count);
  }
  states_[members.front()].leads = &members;
  return true;
}

}  // namespace faultline::sim
