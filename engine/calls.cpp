// A call waits in its slot's queue, and then enters the ops of a series, which are timed once all sides have come.
#include "faultline/engine/runner.hpp"

namespace faultline::engine {
namespace {

using Kind = Row::Kind;
using Way = Seating::Way;

FAULTLINE_VECTORISED Column later_of(History& history, const Column& one, const Column& other) {
  return history.columns.make([a = one.get(), b = other.get()](int i) { return greater(a[i], b[i]); });
}

}  // namespace

void Engine::call(Runner& runner, const Collective& intended, int send_offset, int receive_offset) {
  if (job_.communicator_of(runner.ranks.front(), intended.slot) == Job::kNone) return go_on(runner, 0);
  hold_victims(runner, Kind::kHostWork, [&](Rank rank, Time now) {
    return conditions_.end_of(rank, now, [&](const Conditions::Spell& spell) {
      if (spell.stalled && !spell.dead) conditions_.note_effect(rank, Site::kStall, std::max(now, spell.from));
      return spell.stalled || spell.dead;
    });
  });
  hold_victims(runner, Kind::kFailure, [&](Rank rank, Time now) {
    if (!conditions_.of(rank, now).raises) return now;
    conditions_.note_effect(rank, Site::kCrash, now);
    return kEndless;
  });
  Collective call = intended;
  call.signature = intended.agreed();
  const std::optional<Mismatch> mismatch =
      runner.is_loner
          ? conditions_.take_mismatch(runner.ranks.front(), runner.clock[0], call.signature.op, send_offset != 0)
          : std::nullopt;
  if (mismatch == Mismatch::kSendOrder) receive_offset = std::exchange(send_offset, 0);
  if (!mismatch || mismatch == Mismatch::kSendOrder) {
    issue(runner, call, send_offset, receive_offset);
  } else {
    for (const Signature& wrong : mismatched_calls(intended.signature, *mismatch))
      issue(runner, {call.slot, wrong, true}, send_offset, receive_offset);
    if (!call.async) return wait(runner, {call.slot});
  }
  if (call.async) go_on(runner, runner.columns.least_of(runner.clock));
}

void Engine::issue(Runner& runner, const Collective& call, int send_offset, int receive_offset) {
  Row& row = add_row(runner, Kind::kCall);
  runner.has_called = true;
  row.slot = call.slot;
  row.blocks = !call.async;
  row.is_dispatch = call.routed.is_dispatch;
  row.entry = row.exit = runner.endless;
  row.issued_early = std::exchange(runner.stuck_hosts, {});
  const auto add_part = [&](Way way, int offset) {
    const Catalogue::Entry entry =
        catalogue_.find(runner.cohort, call.slot, call.signature, call.uneven, way, offset);
    Part& part = row.all_parts[row.part_count++];
    std::tie(part.row, part.series, part.side, part.exit) =
        std::forward_as_tuple(&row, entry.series, entry.side, runner.endless);
  };
  if (call.signature.op != Op::kSendRecv) add_part(Way::kBoth, 0);
  if (send_offset != 0) add_part(Way::kSending, send_offset);
  if (receive_offset != 0) add_part(Way::kReceiving, receive_offset);
  row.untimed_parts = row.part_count;
  if (call.routed.experts > 0 && job_.noise.has_expert_imbalance())
    row.all_parts[0].load = loads_of(runner, call.routed);

  std::vector<Row*>& queue = runner.queues[call.slot];
  const Row* before = queue.empty() ? nullptr : queue.back();
  queue.push_back(&row);
  if (before == nullptr || before->untimed_parts == 0) enter(runner, row, before);
  for (const int i : runner.victims) {
    if (conditions_.of(runner.ranks[i], row.at[i]).gpu_hangs)
      conditions_.note_effect(runner.ranks[i], Site::kGpuHang, row.at[i]);
  }
  if (row.blocks) {
    row.until = runner.endless;
    runner.awaited = &row;
    return;
  }
  // A program waits for a GPU that has stopped, even in a call that is async.
  hold_victims(runner, Kind::kWait, [&](Rank rank, Time now) {
    return conditions_.end_of(rank, now, std::mem_fn(&Condition::gpu_hangs));
  });
  runner.rows.back().slot = call.slot;
}

void Engine::wait(Runner& runner, const Wait& wait) {
  const std::vector<Row*>& queue = runner.queues[wait.slot];
  if (std::ssize(queue) <= wait.unfinished) return go_on(runner, 0);
  runner.awaited = queue[queue.size() - 1 - wait.unfinished];
  Row& row = add_row(runner, Kind::kWait);
  row.slot = wait.slot;
  row.until = runner.endless;
  if (runner.awaited->untimed_parts == 0) resume(runner);
}

void Engine::enter(Runner& runner, Row& row, const Row* before) {
  row.entry = before == nullptr ? row.at : later_of(runner, row.at, before->exit);
  for (const int i : before == nullptr ? std::span<const int>() : runner.victims)
    row.entry[i] = conditions_.end_of(runner.ranks[i], row.entry[i], std::mem_fn(&Condition::dead));
  parties_.resize(catalogue_.sides());
  entered_.resize(catalogue_.sides());
  for (Part& part : row.parts()) {
    Series& series = *part.series;
    parties_[series.first_side + part.side] = {&runner, &part};
    if (++entered_[series.first_side] == std::ssize(series.seating->sides)) full_.push_back(&series);
  }
}

void Engine::time_ops(Series& series) {
  const std::span parties = std::span(parties_).subspan(series.first_side, series.seating->sides.size());
  for (std::size_t side = 0; side < parties.size(); ++side)
    parties[side].history = runners_[series.seating->sides[side].cohort].get();
  timer_.time(series, parties, reached_ + 1);
  entered_[series.first_side] = 0;
  for (std::size_t side = 0; side < series.seating->sides.size(); ++side) {
    const Part* part = std::exchange(parties_[series.first_side + side].part, nullptr);
    if (part != nullptr && --part->row->untimed_parts == 0)
      finish(*runners_[series.seating->sides[side].cohort], *part->row);
  }
}

void Engine::finish(Runner& runner, Row& row) {
  row.exit =
      row.part_count == 1 ? row.all_parts[0].exit : later_of(runner, row.all_parts[0].exit, row.all_parts[1].exit);
  const std::vector<Row*>& queue = runner.queues[row.slot];
  if (queue.back() != &row) enter(runner, **std::next(std::ranges::find(queue, &row)), &row);
  if (runner.awaited == &row) resume(runner);
}

void Engine::resume(Runner& runner) {
  const Row& call = *std::exchange(runner.awaited, nullptr);
  Row& row = runner.rows.back();
  runner.clock = row.until = &row == &call ? call.exit : later_of(runner, row.at, call.exit);
  const Part& part = call.all_parts[0];
  // Who waits for a send, or for other stages to join a collective, is in the pipeline's bubble.
  if (part.series->seating->offset == 0) {
    const bool joins_stages = part.series->seating->size == job_.rank_count() && !part.series->prices.empty() &&
                              job_.programs.size() > 1;
    runner.waited[call.slot] += std::min(
        row.until[0] - row.at[0], joins_stages ? time_of(part.series->prices[0]->profile.duration) : kEndless);
  }
  std::vector<Row*>& queue = runner.queues[call.slot];
  queue.erase(queue.begin(), std::next(std::ranges::find(queue, &call)));
  const bool has_bound = &row == &call && call.part_count == 1 && part.series->seating->sides.size() == 1;
  go_on(runner, has_bound ? part.first_exit : runner.columns.least_of(runner.clock));
}

/// Once no cohort can go on, those that have not come to a broadcast never will. Ranks before them get through.
bool Engine::release_broadcast() {
  const auto waiting = std::ranges::find_if(catalogue_.series(), [&](const Series& series) {
    return series.signature.op == Op::kBroadcast && series.first_side < std::ssize(entered_) &&
           entered_[series.first_side] > 0;
  });
  if (waiting == catalogue_.series().end()) return false;
  time_ops(*waiting);
  return true;
}

}  // namespace faultline::engine
