// Each instruction is a loop over a cohort's column of clocks, after which the few victims of faults are put right
// one by one. A slow fault is a factor, and a hang a time that never comes. The cohort whose clocks are furthest
// behind goes next, and an op is timed as soon as all its cohorts have come to it.
#include <numeric>
#include <ranges>

#include "faultline/core/interrupts.hpp"
#include "faultline/engine/runner.hpp"

namespace faultline::engine {
namespace {

using Kind = Row::Kind;

Ranks loners_in(const Timeline& timeline) {
  Ranks loners;
  for (const Injected& fault : timeline.injected()) {
    if (fault.fault_class == FaultClass::kH2) loners = united(loners, fault.ranks);
  }
  return loners;
}

/// `base` plus the time from `from` to `until`.
FAULTLINE_VECTORISED Column plus_span(History& history, const Column& base, const Column& from,
                                      const Column& until) {
  return history.columns.make(
      [a = base.get(), b = from.get(), c = until.get()](int i) { return a[i] + (c[i] - b[i]); });
}

FAULTLINE_VECTORISED Column plus_work(History& history, const Column& clock, const Column& paces, Time nominal,
                                      double repeats) {
  return history.columns.make([=, from = clock.get(), pace = paces.get()](int i) {
    return from[i] + repeats * greater(whole(nominal * pace[i]), 1);
  });
}

FAULTLINE_VECTORISED bool is_any_due(const History& history, const Column& clock, const Column& due) {
  return std::transform_reduce(clock.get(), clock.get() + history.size(), due.get(), 0, std::plus{},
                               std::greater_equal{}) > 0;
}

}  // namespace

Engine::Engine(const Job& job, Timeline& timeline, Options options)
    : job_(job),
      options_(std::move(options)),
      network_(job.cluster),
      conditions_(timeline, network_, options_.end),
      loners_(loners_in(timeline)),
      cohorts_(job, loners_),
      catalogue_(job, cohorts_, network_, conditions_, !options_.given_time),
      timer_(job, catalogue_, conditions_, options_.watched, options_.given_time),
      steps_(static_cast<int>(job.members().size()), job.checkpoint) {
  for (const Ranks& ranks : cohorts_.ranks) {
    Runner& runner = *runners_.emplace_back(std::make_unique<Runner>(job, runners_.size(), ranks));
    runner.is_loner = contains(loners_, ranks.front());
    for (int i = 0; i < runner.size(); ++i) {
      runner.crew.replicas.push_back(job.ranks[ranks[i]].replica);
      if (contains(conditions_.victims(), ranks[i])) runner.victims.push_back(i);
    }
    if (job.noise.gc_pause() > 0s) {
      runner.collections.resize(ranks.size());
      runner.next_collection =
          runner.columns.make([&](int i) { return time_of(job.noise.time_to_gc_pause(ranks[i], 0)); });
    }
    add_row(runner, Kind::kHostWork);
    go_on(runner, 0);
  }
}

Engine::~Engine() = default;

const History& Engine::history(int cohort) const { return *runners_[cohort]; }

Time Engine::run_until(Time time, std::size_t most_rows) {
  rows_ = 0;
  while (!Interrupts::have_come() || options_.keeps_history) {
    while (!full_.empty()) {
      Series& series = *full_.back();
      full_.pop_back();
      time_ops(series);
    }
    const Time next = turns_.empty() ? kEndless : turns_.top().first;
    if (next >= kEndless && release_broadcast()) continue;
    if (next > time || next >= kEndless) break;
    if (rows_ / runners_.size() >= most_rows && next - 1 > reached_) return reached_ = next - 1;
    Runner& runner = *runners_[turns_.top().second];
    turns_.pop();
    advance(runner);
    if (!options_.keeps_history) forget(runner.cohort, runner.row_count);
  }
  return reached_ = time;
}

void Engine::forget(int cohort, std::int64_t number) {
  Runner& runner = *runners_[cohort];
  for (const std::vector<Row*>& queue : runner.queues) {
    if (!queue.empty()) number = std::min(number, queue.front()->number);
  }
  while (runner.rows.size() > 1 && runner.rows.front().number < number) runner.rows.pop_front();
}

/// Up to the next instruction that may have to wait.
void Engine::advance(Runner& runner) {
  if (!std::exchange(runner.has_input, true)) {
    job_.noise.begin_step(runner.crew, runner.step);
    runner.step_began_at = runner.columns.least_of(runner.clock);
    hold_victims(runner, Kind::kHostWork, [&](Rank rank, Time now) {
      now = conditions_.end_of(rank, now, std::mem_fn(&Condition::dead));
      const Duration delay = conditions_.of(rank, now).input_delay;
      if (delay > 0s) conditions_.note_effect(rank, Site::kInput, now);
      return now + time_of(delay);
    });
  }
  while (runner.next < runner.program.size()) {
    prefetch(runner.program[std::min(runner.next + 4, runner.program.size() - 1)]);
    const Instruction& instruction = runner.instruction_in(runner.program, runner.is_loner, [&] {
      return conditions_.take_reordering(runner.ranks.front(), runner.clock[0]);
    });
    if (const auto* stretch = std::get_if<Stretch>(&instruction)) {
      if (runner.repeats == 1 && can_repeat_at_once(runner, *stretch)) repeat(runner, *stretch);
      if (++runner.repeats >= stretch->count) runner.repeats = 0, ++runner.next;
      compute(runner, stretch->compute);
      return call(runner, stretch->collective, 0, 0);
    }
    ++runner.next;
    if (const auto* collective = std::get_if<Collective>(&instruction)) return call(runner, *collective, 0, 0);
    if (const auto* exchange = std::get_if<Exchange>(&instruction))
      return call(runner, call_in(instruction).value(), exchange->send_offset, exchange->receive_offset);
    if (const auto* awaited = std::get_if<Wait>(&instruction)) return wait(runner, *awaited);
    compute(runner, std::get<Compute>(instruction));
  }
  end_step(runner);
}

/// Nobody asks for the times in between, and the members of each group, which have just left an op together, would
/// go on at one pace.
bool Engine::can_repeat_at_once(Runner& runner, const Stretch& stretch) {
  const Collective& call = stretch.collective;
  const Row& last = runner.rows.back();
  if (options_.keeps_history || !conditions_.victims().empty() || stretch.count < 4 ||
      !runner.collections.empty() || last.kind != Kind::kCall || last.slot != call.slot)
    return false;
  const Series& series = *last.all_parts[0].series;
  const auto may_meet = [&](const Row* other) { return series.shares_ports_with(*other->all_parts[0].series); };
  return series.is_plain && series.seating->sides.size() == 1 && series.bottlenecks.empty() &&
         !last.all_parts[0].load && series.noise.empty() &&
         std::ranges::none_of(runner.queues | std::views::join, may_meet);
}

/// All but the stretch's last repeat.
void Engine::repeat(Runner& runner, const Stretch& stretch) {
  const int count = stretch.count - 2;
  const Series& series = *runner.rows.back().all_parts[0].series;
  compute(runner, stretch.compute, count);
  const Column ready = runner.clock;
  runner.clock = runner.columns.take();
  for (int group = 0; group < series.seating->groups(); ++group) {
    Time end = 0;
    for (const Seating::Seat seat : series.seating->seats_of(group)) end = greater(end, ready[seat.index]);
    end += count * time_of(series.prices[group]->profile.duration);
    for (const Seating::Seat seat : series.seating->seats_of(group)) runner.clock[seat.index] = end;
  }
  runner.waited[stretch.collective.slot] += runner.clock[0] - ready[0];
  runner.repeats += count;
}

Row& Engine::add_row(Runner& runner, Kind kind) {
  ++rows_;
  Row& row = runner.rows.emplace_back();
  row.kind = kind;
  row.number = runner.row_count++;
  row.at = row.until = runner.clock;
  std::tie(row.own_time, row.host_time, row.phase_time) =
      std::tie(runner.own_time, runner.host_time, runner.phase_time);
  return row;
}

void Engine::hold(Runner& runner, Kind kind, Column until) {
  add_row(runner, kind).until = until;
  if (kind == Kind::kHostWork) {
    runner.own_time = plus_span(runner, runner.own_time, runner.clock, until);
    runner.host_time = plus_span(runner, runner.host_time, runner.clock, until);
  } else if (kind != Kind::kWait && until != runner.clock) {
    runner.phase_time = plus_span(runner, runner.phase_time, runner.clock, until);
  }
  runner.clock = std::move(until);
}

void Engine::go_on(Runner& runner, Time earliest) {
  runner.earliest = std::max(runner.earliest, earliest);
  for (std::vector<Row*>& queue : runner.queues) {
    while (!queue.empty() && queue.front()->untimed_parts == 0 &&
           queue.front()->all_parts[0].last_exit <= runner.earliest)
      queue.erase(queue.begin());
  }
  Time turn = runner.earliest;
  for (const auto& [index, since] : runner.stuck_hosts) turn = std::min(turn, since);
  turns_.emplace(turn, runner.cohort);
}

const Column& Engine::loads_of(Runner& runner, const RoutedTokens& tokens) {
  if (std::exchange(runner.loaded_micro_batch, tokens.micro_batch) == tokens.micro_batch) return runner.loads;
  runner.loads = runner.columns.take();
  for (int i = 0; i < runner.size(); ++i)
    runner.loads[i] = job_.noise.expert_load(runner.ranks[i], runner.step, tokens);
  return runner.loads;
}

/// A garbage collection holds up the host, which shows when it next has to launch a kernel.
void Engine::pause_before_compute(Runner& runner) {
  hold_victims(runner, Kind::kHostWork, [&](Rank rank, Time now) {
    now = conditions_.end_of(rank, now, std::mem_fn(&Condition::dead));
    if (!conditions_.of(rank, now).kernel_hangs) return now;
    conditions_.note_effect(rank, Site::kGpuHang, now);
    runner.stuck_hosts.emplace_back(cohorts_.index_of[rank], now);
    return conditions_.end_of(rank, now, std::mem_fn(&Condition::kernel_hangs));
  });
  if (!runner.next_collection || !is_any_due(runner, runner.clock, runner.next_collection)) return;
  const Column until = runner.columns.copy(runner.clock);
  for (int i = 0; i < runner.size(); ++i) {
    if (until[i] < runner.next_collection[i] || until[i] >= kEndless) continue;
    until[i] += time_of(job_.noise.gc_pause());
    runner.next_collection[i] =
        until[i] + time_of(job_.noise.time_to_gc_pause(runner.ranks[i], ++runner.collections[i]));
  }
  hold(runner, Kind::kHostWork, until);
}

void Engine::compute(Runner& runner, const Compute& compute, double repeats) {
  pause_before_compute(runner);
  if (std::exchange(runner.paced_pass, compute.pass) != compute.pass)
    job_.noise.draw_paces(runner.crew, compute, runner.paces.get());
  Column paces = runner.paces;
  if (compute.experts > 0 && job_.noise.has_expert_imbalance()) {
    const double* loads = loads_of(runner, {compute.experts, compute.micro_batch}).get();
    paces = runner.columns.make([loads, own = paces.get()](int i) { return own[i] * loads[i]; });
  }
  const Column start = runner.clock;
  const Column own_before = runner.own_time;
  runner.clock = plus_work(runner, start, paces, time_of(compute.time), repeats);
  runner.own_time = plus_span(runner, own_before, start, runner.clock);
  for (const int i : runner.victims) {
    Time now = start[i];
    for (Time work = runner.clock[i] - now; work > 0 && now < kEndless;) {
      const Conditions::Spell& spell = conditions_.of(runner.ranks[i], now);
      if (spell.compute_factor != 1) conditions_.note_effect(runner.ranks[i], Site::kCompute, now);
      const Time end = spell.dead ? HUGE_VAL : now + whole(work * spell.compute_factor);
      work = end <= spell.until ? 0 : work - (spell.dead ? 0 : (spell.until - now) / spell.compute_factor);
      now = std::min(end, spell.until);
    }
    runner.clock[i] = now;
    runner.own_time[i] = own_before[i] + (now - start[i]);
  }
}

void Engine::end_step(Runner& runner) {
  const auto [first, last] = std::ranges::minmax(std::span(runner.clock.get(), runner.size()));
  // Losses can leave a rank of a step without compute with nothing to do.
  if (first == runner.step_began_at || runner.step_began_at >= kEndless)
    return hold(runner, Kind::kHostWork, runner.endless);
  const Duration checkpoint = steps_.checkpoint_after(runner.step, duration_of(first));
  if (last < kEndless) steps_.end_step(runner.step, duration_of(last), runner.size());
  Column until = checkpoint > 0s
                     ? runner.columns.make([&](int i) { return runner.clock[i] + time_of(checkpoint); })
                     : runner.clock;
  for (const int i : checkpoint > 0s ? runner.victims : std::span<const int>())
    until[i] = runner.clock[i] +
               time_of(scaled(checkpoint, conditions_.of(runner.ranks[i], runner.clock[i]).checkpoint_factor));
  hold(runner, Kind::kStepEnd, std::move(until));
  ++runner.step;
  runner.rewind();
  runner.has_input = false;
  if (!std::exchange(runner.has_called, false)) runner.stuck_hosts.clear();
  runner.paced_pass = -1;
  runner.loaded_micro_batch.reset();
  if (runner.step != options_.most_steps) go_on(runner, first);
}

Engine::Account Engine::account() const {
  const Runner& busiest =
      **std::ranges::max_element(runners_, {}, [](const auto& runner) { return runner->own_time[0]; });
  Account account{duration_of(busiest.own_time[0])};
  for (int slot = 0; slot < job_.slots; ++slot) {
    if (busiest.waited[slot] > 0)
      account.waits[job_.communicators[job_.communicator_of(busiest.ranks.front(), slot)].label] +=
          duration_of(busiest.waited[slot]);
  }
  return account;
}

}  // namespace faultline::engine
