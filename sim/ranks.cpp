#include "faultline/sim/ranks.hpp"

#include <ranges>
#include <utility>

namespace faultline::sim {

SimulatedRanks::SimulatedRanks(World& world, Streams& streams, Timeline& timeline)
    : world_(world),
      streams_(streams),
      timeline_(timeline),
      interpreter_(world.job, timeline, *this),
      members_(static_cast<int>(world.job.members().size())),
      steps_(members_, world.job.checkpoint),
      states_(world.job.rank_count()) {
  for (Rank rank = 0; rank < world.job.rank_count(); ++rank) {
    State& state = states_[rank];
    state.wake.bind(world.timers, [this, rank] {
      if (substitute_ != nullptr) substitute_->before_wake(rank);
      advance(rank);
    });
    if (!world.job.has(rank)) continue;
    interpreter_.start(rank, state);
    state.wake.set(0s);
  }
}

void SimulatedRanks::suspend() {
  is_suspended_ = true;
  for (State& state : states_) state.wake.cancel();
}

void SimulatedRanks::resume_at_step_end(const Pacing& pacing, Duration time) {
  State& state = states_[pacing.rank];
  static_cast<Pacing&>(state) = pacing;
  state.next = state.program->size();
  state.has_input = state.is_at_step_end = true;
  state.wake.set(time);
  at_step_end_ = members_;
  is_suspended_ = false;
}

void SimulatedRanks::advance_woken() {
  for (Rank rank = streams_.next_woken(); rank != kNoRank; rank = streams_.next_woken()) advance(rank);
}

void SimulatedRanks::advance(Rank rank) {
  State& state = states_[rank];
  if (state.wake.is_set() || is_suspended_) return;
  state.is_computing = false;
  streams_.clock(rank) = std::max(now(rank), world_.now());
  interpreter_.advance(rank, state);
}

bool SimulatedRanks::sleep(Rank rank, State& state, Duration time) const {
  const Duration end = now(rank) + time;
  const bool has_passed = time == 0s || (end < world_.horizon() && streams_.may_run_ahead(rank));
  if (has_passed) {
    streams_.clock(rank) = end;
  } else {
    state.wake.set(end);
  }
  return has_passed;
}

bool SimulatedRanks::compute(Rank rank, State& state, Duration time) const {
  state.is_computing = !sleep(rank, state, time);
  return !state.is_computing;
}

/// Steps must end in the order of time, since the first rank to end one decides on the checkpoint for all.
bool SimulatedRanks::may_end_step(Rank rank, State& state) {
  state.is_at_step_end = !state.is_at_step_end;
  at_step_end_ += state.is_at_step_end ? 1 : -1;
  if (!state.is_at_step_end) return true;
  state.wake.set(now(rank));
  if (at_step_end_ == members_ && substitute_ != nullptr) substitute_->on_all_at_step_end();
  return false;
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
  streams_.clock(rank) = world_.now();

  if (condition.dead != before.dead) streams_.set_frozen(rank, condition.dead);
  if (condition.dead) timeline_.note_effect(rank, Site::kCrash, world_.now());
  if (condition.gpu_hangs && !before.gpu_hangs && !condition.dead) {
    if (const auto slot = streams_.halt_open_collective(rank)) interpreter_.stop_gpu(rank, state, *slot);
  }
  if (!condition.gpu_hangs && std::exchange(state.gpu_stopped, false)) streams_.release_halts(rank);
  if (!state.wake.is_set()) state.wake.set(world_.now());
}

/// The first member to wake from a stretch's collective finds all others at that same point, and every further
/// repeat would go as the one before it. So it books them for the whole group.
bool SimulatedRanks::run_repeats(Rank rank, const Stretch& stretch) {
  const State& self = states_[rank];
  const int left = stretch.count - self.repeats;
  const int slot = stretch.collective.slot;
  if (self.repeats == 0 || left < 2 || !is_in(rank, slot)) return false;
  const Ranks& members = streams_.members_with(rank, slot);
  const Duration start = now(rank);
  Duration horizon = world_.horizon();
  // Members wake from the last to the first, so one that has gone on is found at once.
  for (const Rank member : std::views::reverse(members)) {
    const State& other = states_[member];
    const Condition& condition = other.condition;
    const bool in_step = (member == rank || other.waiting) && other.program == self.program &&
                         other.step == self.step && other.next == self.next && other.repeats == self.repeats &&
                         now(member) == start;
    if (!in_step || condition.disturbs_calls()) return false;
    horizon = std::min(horizon, other.next_gc);
  }
  const std::optional<Streams::Quiet> collective =
      horizon > start ? streams_.quiet(rank, stretch.collective) : std::nullopt;
  if (!collective) return false;

  compute_times_.clear();
  for (const Rank member : members) {
    State& state = states_[member];
    compute_times_.push_back(
        scaled(state.time_of(world_.job.noise, stretch.compute), state.condition.compute_factor));
  }
  const Duration period = std::ranges::max(compute_times_) + collective->profile->duration;
  const auto count = static_cast<int>(std::min<std::int64_t>(left, (horizon - start - 1ns) / period));
  if (count < 1) return false;
  for (std::size_t i = 0; i < members.size(); ++i) {
    State& state = states_[members[i]];
    if (state.condition.compute_factor != 1) timeline_.note_effect(members[i], Site::kCompute, start);
    streams_.repeat(members[i], slot, *collective, count, compute_times_[i], period);
    state.repeats += count;
  }
  return true;
}

}  // namespace faultline::sim
