// The timing of the flow fidelity and nothing else: no probe, report or change of a fault. Each rank runs on its
// own clock until it must wait for an op. An op that is alone on its links ends at a known time, and needs no
// event. Only those that may meet others are taken in the order of time, and share links through Traffic.
#include "faultline/sim/steady/solver.hpp"

#include <utility>

namespace faultline::sim {

constexpr double kLongDrain = 0.9;

StepSolver::Mover::Mover(StepSolver& solver, int series)
    : launch(solver.timers_, [&solver, series] { solver.launch(series); }),
      transfer(solver.traffic_, [&solver, series] { solver.on_transfer_done(series); }) {}

StepSolver::StepSolver(World& world, StepTable& table, Duration report_period)
    : world_(world),
      table_(table),
      report_period_(report_period),
      traffic_(world.network, timers_),
      runners_(world.job.rank_count()),
      queues_(runners_.size() * table.queues()) {
  ops_.reserve(table.series().size());
  for (const OpSeries& series : table.series()) {
    ops_.push_back({.size = series.plan->size(), .uses = series.uses, .first_member = members_.size()});
    for (int member = 0; member < series.plan->size(); ++member)
      members_.push_back({series.plan->rank_of(member)});
  }
  std::map<const Action*, std::map<int, int>> queues_of_seats;  // by program
  for (const Rank rank : world.job.members()) {
    const Seat* seats = runners_[rank].seats = table.seats().data() + table.first_seat_of(rank);
    const auto [known, is_new] = queues_of_seats.try_emplace(table.actions_of(rank));
    for (const Action* action = known->first; is_new && action->kind != Action::Kind::kStop; ++action) {
      if (action->kind == Action::Kind::kQueuedCall) known->second[action->seat] = action->queue;
    }
    for (const auto& [seat, queue] : known->second) {
      if (seats[seat].series != Action::kNone)
        members_[ops_[seats[seat].series].first_member + seats[seat].member].queue = queue;
    }
  }
}

StepSolver::Outcome StepSolver::solve(std::vector<SteadyRank>& ranks, std::optional<Duration> checkpoint) {
  ranks_ = ranks;
  const Ranks members = world_.job.members();
  if (!reset(ranks[members.front()].step + (checkpoint ? 1 : 0))) return Outcome::kNotSteady;
  timers_.advance_to(world_.now());
  Duration last_start{};
  for (const Rank rank : members) {
    if (checkpoint) ranks[rank].begin_next_step();
    last_start = std::max(last_start, ranks[rank].clock);
    ranks[rank].clock += checkpoint.value_or(0s) + ranks[rank].input_delay;
    runners_[rank].next = table_.actions_of(rank);
    ready_.push_back(rank);
    run();
  }
  while (timers_.next() != kNever) {
    timers_.ring_next();
    run();
  }
  const auto has_ended = [&](Rank rank) {
    const Runner& runner = runners_[rank];
    return runner.next->kind == Action::Kind::kStop && runner.open_seats == 0 &&
           runner.queued == std::array{0, 0} && ranks[rank].clock >= last_op_end_ &&
           ranks[rank].clock > last_start;
  };
  if (!std::ranges::all_of(members, has_ended)) return Outcome::kIrregular;
  // Here an op leaves its links with its first member. On a slow link that is long before its last.
  const bool is_contended = std::ranges::any_of(movers_, [](const Mover& mover) { return !mover.delays.empty(); });
  spread_delays();
  return has_long_op_ || (has_long_drain_ && is_contended) ? Outcome::kNotSteady : Outcome::kSolved;
}

bool StepSolver::reset(std::uint64_t step) {
  for (std::size_t index = 0; index < ops_.size(); ++index) {
    OpSeries& series = table_.series()[index];
    Gathering& op = ops_[index];
    op.done = 0;
    op.ends = table_.ends(step) + series.first_op;
    if (priced_version_ == world_.network.version()) continue;
    const PricedPlan::Price& price = series.plan->price(world_.network);
    if (price.is_cut) return false;
    series.profile = &price.profile;
    op.duration = price.profile.duration;
    op.in_lockstep = price.profile.in_lockstep;
    op.is_alone = op.may_be_alone = op.in_lockstep && series.plan->has_own_links();
  }
  priced_version_ = world_.network.version();
  for (Queue& queue : queues_) {
    queue.entries.clear();
    queue.done = 0;
    queue.free_at = 0s;
  }
  last_op_end_ = 0s;
  has_long_op_ = has_long_drain_ = false;
  return true;
}

/// The newest first, so that a group goes on while it is in the cache.
void StepSolver::run() {
  while (!full_.empty() || !ready_.empty()) {
    std::vector<int>& from = ready_.empty() ? full_ : ready_;
    const int next = from.back();
    from.pop_back();
    &from == &full_ ? begin(next) : advance(next);
  }
}

void StepSolver::advance(Rank rank) {
  Runner& runner = runners_[rank];
  SteadyRank& self = ranks_[rank];
  const Noise& noise = world_.job.noise;
  for (; runner.open_seats == 0; ++runner.next) {
    const Action& action = *runner.next;
    if (action.kind == Action::Kind::kCompute) {
      if (self.is_gc_due(self.clock)) self.clock += self.take_gc_pause(noise, self.clock);
      self.clock += self.slowed_time_of(noise, action.compute);
    } else if (action.kind == Action::Kind::kBlockingCall) {
      if (runner.seats[action.seat].series == Action::kNone) continue;
      runner.open_seats = action.second_seat == Action::kNone ? 1 : 2;
      enter(runner.seats[action.seat], self.clock, &runner);
      if (action.second_seat != Action::kNone) enter(runner.seats[action.second_seat], self.clock, &runner);
    } else if (action.kind == Action::Kind::kQueuedCall) {
      const Seat& seat = runner.seats[action.seat];
      if (seat.series == Action::kNone) continue;
      Queue& queue = queue_of(rank, action.queue);
      if (queue.done == queue.entries.size()) enter(seat, std::max(self.clock, queue.free_at), nullptr);
      queue.entries.push_back({&seat, self.clock});
      for (const std::size_t transport : {0, 1})
        runner.queued[transport] += ops_[seat.series].uses[transport] ? 1 : 0;
    } else if (action.kind == Action::Kind::kStop ||
               (action.kind == Action::Kind::kWait && !pass_wait(rank, action))) {
      return;
    }
  }
}

bool StepSolver::pass_wait(Rank rank, const Action& wait) {
  Queue& queue = queue_of(rank, wait.queue);
  const std::ptrdiff_t awaited = std::ssize(queue.entries) - wait.count;
  runners_[rank].is_waiting = awaited > static_cast<std::ptrdiff_t>(queue.done);
  if (runners_[rank].is_waiting) return false;
  if (awaited <= 0) return true;
  ranks_[rank].clock = std::max(ranks_[rank].clock, queue.entries[awaited - 1].time);
  queue.entries.erase(queue.entries.begin(), queue.entries.begin() + awaited);
  queue.done -= awaited;
  return true;
}

void StepSolver::enter(const Seat& seat, Duration at, const Runner* blocked) {
  Gathering& op = ops_[seat.series];
  op.filled_at = std::max(op.filled_at, at);
  op.is_alone = op.is_alone && blocked != nullptr && (!op.uses[0] || blocked->queued[0] <= 0) &&
                (!op.uses[1] || blocked->queued[1] <= 0);
  if (!op.in_lockstep)
    op.begun = std::max(op.begun, at - table_.series()[seat.series].profile->slack_of(seat.member));
  if (++op.entered == op.size) full_.push_back(seat.series);
}

Duration StepSolver::noisy_duration(int series) {
  const Gathering& op = ops_[series];
  if (!world_.noise.is_on() || !op.uses[static_cast<std::size_t>(Transport::kNic)]) return op.duration;
  const OpSeries& all = table_.series()[series];
  world_.noise.draw(*all.plan, *all.profile, op.filled_at, noise_factors_);
  return duration_under(noise_factors_, *all.plan, *all.profile);
}

void StepSolver::begin(int series) {
  Gathering& op = ops_[series];
  if (op.is_alone) {
    finish(series, op.filled_at + noisy_duration(series));
    if (!world_.noise.is_on() || !op.uses[static_cast<std::size_t>(Transport::kNic)]) run_repeats(op);
    return;
  }
  if (op.mover == nullptr) op.mover = &movers_.emplace_back(*this, series);
  op.filled_at > timers_.now() ? op.mover->launch.set(op.filled_at) : launch(series);
}

void StepSolver::launch(int series) {
  const Gathering& op = ops_[series];
  const OpSeries& all = table_.series()[series];
  const double head_start = op.in_lockstep ? 0 : all.profile->head_start(op.filled_at - op.begun);
  op.mover->goal = op.in_lockstep ? 1 : all.profile->first_exit(head_start);
  has_long_drain_ =
      has_long_drain_ || (op.mover->goal < kLongDrain && !all.plan->price(world_.network).impaired.empty());
  op.mover->transfer.start(all.plan->loads(), noisy_duration(series), op.mover->goal - head_start);
}

/// Once the first member has left, the others follow by the profile.
void StepSolver::on_transfer_done(int series) {
  Mover& mover = *ops_[series].mover;
  mover.transfer.add_delays_to(mover.delays);
  finish(series, timers_.now() + scaled(ops_[series].duration, 1 - mover.goal));
}

void StepSolver::finish(int series, Duration end) {
  Gathering& op = ops_[series];
  const Duration filled_at = std::exchange(op.filled_at, 0s);
  op.ends[op.done++] = end;
  op.entered = 0;
  op.begun = -kNever;
  op.is_alone = op.may_be_alone;
  has_long_op_ = has_long_op_ || end - filled_at > report_period_;
  last_op_end_ = std::max(last_op_end_, op.in_lockstep ? end : timers_.now());

  for (int index = 0; index < op.size; ++index) {
    const Member& member = members_[op.first_member + index];
    const Duration exit =
        op.in_lockstep
            ? end
            : std::max(end - op.duration + table_.series()[series].profile->exits[index], timers_.now());
    if (member.queue != Action::kNone) {
      leave_queue(member, op, exit);
      continue;
    }
    ranks_[member.rank].clock = std::max(ranks_[member.rank].clock, exit);
    if (--runners_[member.rank].open_seats == 0) ready_.push_back(member.rank);
  }
}

void StepSolver::leave_queue(const Member& member, const Gathering& op, Duration exit) {
  Runner& runner = runners_[member.rank];
  Queue& queue = queue_of(member.rank, member.queue);
  queue.free_at = queue.entries[queue.done++].time = exit;
  for (const std::size_t transport : {0, 1}) runner.queued[transport] -= op.uses[transport] ? 1 : 0;
  if (queue.done < queue.entries.size())
    enter(*queue.entries[queue.done].seat, std::max(queue.entries[queue.done].time, exit), nullptr);
  if (std::exchange(runner.is_waiting, false)) ready_.push_back(member.rank);
}

/// Members that have left an op together, and go on with the same compute and the same op, repeat at one pace.
void StepSolver::run_repeats(Gathering& op) {
  const std::span<const Member> members(&members_[op.first_member], op.size);
  const Action* next = runners_[members.front().rank].next;
  if (next->kind != Action::Kind::kCompute || next->count == 0 || next[1].seat != next[-1].seat) return;
  const Duration start = op.ends[op.done - 1];
  Duration slowest{};
  Duration next_gc = kNever;
  for (const Member& member : members) {
    if (runners_[member.rank].next != next) return;
    slowest = std::max(slowest, ranks_[member.rank].slowed_time_of(world_.job.noise, next->compute));
    next_gc = std::min(next_gc, ranks_[member.rank].next_gc);
  }
  const Duration period = slowest + op.duration;
  if (next_gc <= start + next->count * period) return;
  for (int repeat = 1; repeat <= next->count; ++repeat) op.ends[op.done++] = start + repeat * period;
  last_op_end_ = std::max(last_op_end_, op.ends[op.done - 1]);
  for (const Member& member : members) {
    ranks_[member.rank].clock = op.ends[op.done - 1];
    runners_[member.rank].next += std::ptrdiff_t{2} * next->count;
  }
}

void StepSolver::spread_delays() {
  for (std::size_t index = 0; index < ops_.size(); ++index) {
    Mover* mover = ops_[index].mover;
    if (mover == nullptr) continue;
    OpSeries& series = table_.series()[index];
    series.extra_wire.clear();
    if (mover->delays.empty()) continue;
    for (Duration& delay : mover->delays) delay /= series.ops;
    series.plan->add_delays_to_lanes(mover->delays, series.extra_wire);
    mover->delays.clear();
  }
}

}  // namespace faultline::sim
