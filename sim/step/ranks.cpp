#include "faultline/sim/step/ranks.hpp"

#include <utility>

namespace faultline::sim {

SimulatedRanks::SimulatedRanks(World& world, Streams& streams, Timeline& timeline)
    : world_(world),
      streams_(streams),
      timeline_(timeline),
      interpreter_(world.job, timeline, *this),
      steps_(static_cast<int>(world.job.members().size()), world.job.checkpoint) {
  for (Rank rank = 0; rank < world.job.rank_count(); ++rank) {
    State& state = states_.emplace_back(world.timers, [this, rank] { advance(rank); });
    if (!world.job.has(rank)) continue;
    interpreter_.start(rank, state);
    state.wake.set(0s);
  }
}

void SimulatedRanks::advance_woken() {
  for (Rank rank = streams_.next_woken(); rank != kNoRank; rank = streams_.next_woken()) advance(rank);
}

void SimulatedRanks::advance(Rank rank) {
  State& state = states_[rank];
  if (state.wake.is_set()) return;
  state.is_computing = false;
  interpreter_.advance(rank, state);
}

bool SimulatedRanks::sleep(Rank rank, State& state, Duration time) const {
  if (time > 0s) state.wake.set(now(rank) + time);
  return time == 0s;
}

bool SimulatedRanks::compute(Rank rank, State& state, Duration time) const {
  state.is_computing = !sleep(rank, state, time);
  return !state.is_computing;
}

Duration SimulatedRanks::end_step(Rank rank, const State& state) {
  probe(rank).end_step(now(rank));
  return steps_.end_step(state.step, now(rank));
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

  if (condition.dead != before.dead) streams_.set_frozen(rank, condition.dead);
  if (condition.dead) timeline_.note_effect(rank, Site::kCrash, world_.now());
  if (condition.gpu_hangs && !before.gpu_hangs && !condition.dead) {
    if (const auto slot = streams_.halt_open_collective(rank)) interpreter_.stop_gpu(rank, state, *slot);
  }
  if (!condition.gpu_hangs && std::exchange(state.gpu_stopped, false)) streams_.release_halts(rank);
  if (!state.wake.is_set()) state.wake.set(world_.now());
}

}  // namespace faultline::sim
