// Counts and hashes follow from a rank's position in its cohort's rows, and times from the columns there. Under
// the `full` profile a probe counts the program's calls. Otherwise it counts the ops that NCCL runs for them.
#include "faultline/engine/probes.hpp"

#include "faultline/core/job/probe_profiles.hpp"
#include "faultline/core/telemetry/nccl_probe.hpp"
#include "faultline/engine/probe_notes.hpp"

namespace faultline::engine {
namespace {

using Kind = Row::Kind;

/// Of events at one instant, those earlier in the program come first.
bool is_up_to(Time time, const Row& row, Time limit, const Row& last) {
  return time < limit || (time == limit && row.number <= last.number);
}

/// How a rank has spent its time up to a moment at or after its coming to a row.
struct Spent {
  Spent(const Row& row, int index, Time time)
      : own(row.own_time[index] + greater(time - row.until[index], 0)),
        host(row.host_time[index]),
        phase(row.phase_time[index]) {
    const Time inside = lesser(time, row.until[index]) - row.at[index];
    if (row.kind == Kind::kHostWork) own += inside, host += inside;
    if (row.kind >= Kind::kStepEnd) phase += inside;
  }

  Time own;
  Time host;
  Time phase;
};

/// An all-to-all is a send to each other member and a receive from it, which a call can name only if there is one.
Call nccl_call_of(const Row& row, int index) {
  Call call = call_of(row, index);
  const Part& part = row.all_parts[0];
  if (call.signature.op == Op::kAllToAll && part.series->seating->size == 2)
    call.send_to = call.receive_from = part.series->seating->ranks[part.seats().seats[index] ^ 1];
  const bool is_exchange = call.signature.op == Op::kAllToAll || call.signature.op == Op::kSendRecv;
  call.signature = is_exchange ? NcclProbe::kSendOrReceive : NcclProbe::as_nccl_runs_it(call.signature);
  return call;
}

}  // namespace

Probes::Probes(const Job& job, Engine& engine, const TelemetrySettings& settings, std::uint64_t seed,
               bool has_recorders)
    : job_(job),
      engine_(engine),
      profile_(settings.profile),
      has_recorders_(has_recorders),
      lanes_(engine, profile_ == ProbeProfile::kFull, time_of(settings.period),
             [this](int cohort, int slot, int index) {
               const Stream& stream = watches_[cohort].streams[watches_[cohort].places[slot]];
               int hint = stream.entered;
               return stream
                   .notes[last_where(stream.notes, hint,
                                     [&](const Note& note) { return note.row->entry[index] <= now_; })]
                   .row;
             }),
      reports_(job.rank_count()),
      ranks_(job.rank_count()) {
  for (const Ranks& ranks : engine.cohorts().ranks) {
    Watch& watch = watches_.emplace_back(
        Watch{static_cast<int>(watches_.size()), make_probe(job, ranks.front(), settings, seed)});
    watch.places.resize(job.slots);
    for (const int id : job.communicators_of(ranks.front())) {
      watch.places[job.slot_of(ranks.front(), id)] = watch.learner.add_communicator(id);
      Stream& stream = watch.streams.emplace_back(Stream{job.slot_of(ranks.front(), id)});
      stream.sampled.resize(ranks.size());
      stream.stay.resize(ranks.size());
      stream.is_overlapped.resize(ranks.size());
      // A rank that makes a wrong call may queue another behind it.
      stream.has_async_calls =
          ranks.size() == 1 || std::ranges::any_of(job.program_of(ranks.front()), [&](const Instruction& each) {
            const std::optional<Collective> call = call_in(each);
            return call && call->async && call->slot == stream.slot;
          });
    }
  }
  for (const Rank rank : job.members()) {
    Report& report = reports_[rank];
    report.rank = rank;
    report.ports = {PortState{}, PortState{}};
    report.times_waits = profile_ == ProbeProfile::kTorch;
    const std::vector<int> ids = job.communicators_of(rank);
    report.communicators.reserve(ids.size());
    for (const int id : ids) report.communicators.push_back({.id = id});
    ranks_[rank] = {.clock_offset = clock_offset(settings, seed, rank),
                    .is_victim = contains(engine.conditions().victims(), rank)};
  }
}

Probes::~Probes() = default;

void Probes::catch_up(Time now, const std::function<void(const Report&)>& send) {
  before_ = std::exchange(now_, now);
  Conditions& conditions = engine_.conditions();
  conditions.catch_up(duration_of(now));
  lanes_.move_to(now);
  for (Watch& watch : watches_) {
    take_notes(watch);
    count_ended_ops(watch);
  }
  const Cohorts& cohorts = engine_.cohorts();
  for (Rank rank = 0; rank < job_.rank_count(); ++rank) {
    if (!job_.has(rank)) continue;
    prefetch_reports_after(rank, job_.rank_count(), [&](Rank later) -> const Report& { return reports_[later]; });
    Report& report = reports_[rank];
    Memory& memory = ranks_[rank];
    update(watches_[cohorts.cohort_of[rank]], cohorts.index_of[rank], report);
    if (!send || memory.has_said_goodbye || (memory.is_victim && conditions.of(rank, now).dead)) continue;
    if (memory.is_victim) conditions.show(report);
    memory.has_said_goodbye = memory.has_failed;
    send(report);
    report.begin_period();
  }
  for (Watch& watch : watches_) forget(watch);
}

void Probes::take_notes(Watch& watch) {
  const std::deque<Row>& rows = engine_.history(watch.cohort).rows;
  const std::int64_t known = watch.notes.empty() ? 0 : watch.notes.back().row->number + 1 - rows.front().number;
  for (auto row = rows.begin() + known; row != rows.end(); ++row) {
    Note note = watch.notes.empty() ? Note{} : watch.notes.back();
    note.row = &*row;
    Stream* stream = nullptr;
    if (row->kind == Kind::kCall) {
      stream = &watch.streams[note.place = watch.places[row->slot]];
      const Note& last = stream->notes.back();
      const Signature& signature = row->signature();
      const bool is_all_to_all = signature.op == Op::kAllToAll;
      note.seen = note.calls = last.calls.after(1, signature.op == Op::kSendRecv ? nullptr : &signature);
      note.signature = signature;
      if (profile_ != ProbeProfile::kFull) {
        note.signature = NcclProbe::as_nccl_runs_it(signature);
        note.seen =
            last.seen.after(is_all_to_all ? 2 * (row->all_parts[0].series->seating->size - 1) : row->part_count,
                            is_all_to_all || signature.op == Op::kSendRecv ? nullptr : &note.signature);
      }
      ++note.all_calls;
      if (!stream->has_async_calls) note.blocking_ops += note.seen.ops - last.seen.ops;
      watch.learner.issue(note.place, signature, {});
    } else if (row->kind == Kind::kStepEnd) {
      stream = &watch.steps;
      note.seen = {.collectives = stream->notes.back().seen.collectives + 1};
      watch.learner.end_step({});
    }
    if (stream != nullptr || !note.learned) {
      const Report& state = watch.learner.full_report({});
      auto learned = std::make_shared<Learned>(Learned{state.patterns, state.departures});
      const auto place_of = [&](int id) {
        return id < 0 ? id : static_cast<int>(state.communicator(id) - state.communicators.data());
      };
      for (CallPattern& pattern : learned->patterns) pattern.communicator = place_of(pattern.communicator);
      learned->departures.communicator = place_of(learned->departures.communicator);
      note.learned = std::move(learned);
    }
    if (stream != nullptr) stream->notes.push_back(note);
    watch.notes.push_back(std::move(note));
  }
  watch.least_current = watch.steps.least_completed = INT_MAX;
  for (Stream& stream : watch.streams) stream.least_completed = INT_MAX;
}

FAULTLINE_VECTORISED void Probes::count_ended_ops(Watch& watch) {
  const int size = engine_.history(watch.cohort).size();
  for (Stream& stream : watch.streams) {
    for (const Note& note : std::span(stream.notes).subspan(1)) {
      for (const Part& part : note.row->parts()) lanes_.count(part);
      if (profile_ == ProbeProfile::kFull || note.row->all_parts[0].first_exit > now_) continue;
      const Time* entry = note.row->entry.get();
      const Time* exit = note.row->exit.get();
      Time* stay = stream.stay.data();
      const Time before = before_;
      const Time now = now_;
#pragma omp simd
      for (int i = 0; i < size; ++i) {
        stay[i] += if_within(exit[i], before, now, exit[i] - entry[i]);
      }
    }
  }
}

void Probes::update(Watch& watch, int index, Report& report) {
  Memory& memory = ranks_[report.rank];
  const Note* note = &watch.notes[last_where(watch.notes, watch.current,
                                             [&](const Note& each) { return each.row->at[index] <= now_; })];
  watch.least_current = std::min(watch.least_current, watch.current);
  const Row& row = *note->row;
  const Spent spent(row, index, now_);
  const bool is_inside = now_ < row.until[index];
  memory.has_failed = is_inside && row.kind == Kind::kFailure;
  report.clock = duration_of(now_) + memory.clock_offset;
  report.own_time = duration_of(spent.own);
  report.phase = memory.has_failed
                     ? Phase::kFailed
                     : (is_inside && row.kind == Kind::kStepEnd ? Phase::kCheckpoint : Phase::kTraining);
  if (profile_ == ProbeProfile::kNcclPlugin) follow_open_ops(watch, index, report);

  // NCCL shows a rank as waiting in the op that it has entered last, or if that is over, in any that is open.
  const CommunicatorReport* newest = nullptr;
  std::pair<Duration, std::uint64_t> newest_entry(-kNever, 0);
  int blocked_on = Report::kNotBlocked;
  report.calls = 0;
  for (std::size_t place = 0; place < watch.streams.size(); ++place) {
    Stream& stream = watch.streams[place];
    CommunicatorReport& communicator = report.communicators[place];
    update_communicator(watch, stream, index, communicator);
    report.calls += communicator.issued;
    if (stream.notes[stream.issued].all_calls > note->all_calls) note = &stream.notes[stream.issued];
    if (blocked_on == Report::kNotBlocked && communicator.is_open()) blocked_on = communicator.id;
    const auto entered = std::pair(communicator.entered_at, stream.notes[stream.entered].all_calls);
    if (communicator.entered > 0 && entered > newest_entry) newest_entry = entered, newest = &communicator;
  }
  if (profile_ != ProbeProfile::kNcclPlugin) update_steps(watch, index, report);
  const auto id_at = [&](int place) { return place < 0 ? place : report.communicators[place].id; };
  report.patterns = note->learned->patterns;
  for (CallPattern& pattern : report.patterns) pattern.communicator = id_at(pattern.communicator);
  if (profile_ == ProbeProfile::kFull) {
    report.gpu_time = duration_of(spent.own - spent.host);
    report.blocked_on = is_inside && row.kind <= Kind::kWait ? id_at(watch.places[row.slot]) : Report::kNotBlocked;
    report.departures = note->learned->departures;
    report.departures.communicator = id_at(report.departures.communicator);
    return;
  }
  report.blocked_on = newest != nullptr && newest->is_open() ? newest->id : blocked_on;
  // The GPU is idle in a checkpoint too, and only a mark sets that apart.
  report.idle_time = duration_of(spent.host + (profile_ == ProbeProfile::kTorch ? 0 : spent.phase));
  if (blocked_on != Report::kNotBlocked || profile_ != ProbeProfile::kTorch) report.phase = Phase::kTraining;
  for (std::size_t place = 0; place < watch.streams.size() && blocked_on == Report::kNotBlocked; ++place) {
    const Stream& stream = watch.streams[place];
    const Note& last = stream.notes[stream.issued];
    // A send and a receive that are not yet running are enqueued as one.
    report.communicators[place].issued =
        last.seen.ops - (stream.issued > stream.entered ? last.row->part_count - 1 : 0);
  }
}

/// The plugin alone takes a rank to be working whenever none of its ops is open, so it must see them all in order.
void Probes::follow_open_ops(Watch& watch, int index, Report& report) {
  int open = 0;
  for (Stream& stream : watch.streams) {
    last_where(stream.notes, stream.entered, [&](const Note& note) { return note.row->entry[index] <= before_; });
    stream.completed =
        stream.entered - (stream.entered > 0 && stream.notes[stream.entered].row->exit[index] > before_ ? 1 : 0);
    open += stream.entered - stream.completed;
  }
  Time& outside = ranks_[report.rank].time_outside_ops;
  for (Time clock = std::max(before_, 0.0);;) {
    Stream* next = nullptr;
    std::pair<Time, std::int64_t> first(now_, INT64_MAX);  // an exit comes before the entries of its instant
    for (Stream& stream : watch.streams) {
      if (stream.completed + 1 == std::ssize(stream.notes)) continue;
      const Row& row = *stream.notes[stream.completed + 1].row;
      const auto event = stream.entered > stream.completed ? std::pair(row.exit[index], std::int64_t{-1})
                                                           : std::pair(row.entry[index], row.number);
      if (event < first) first = event, next = &stream;
    }
    if (open == 0) outside += first.first - clock;
    clock = first.first;
    if (next == nullptr) break;
    if (next->entered > next->completed) {
      --open, ++next->completed;
      next->is_overlapped[index] = false;
      continue;
    }
    for (std::size_t place = 0; open > 0 && place < watch.streams.size(); ++place) {
      Stream& other = watch.streams[place];
      if (other.entered == other.completed || other.is_overlapped[index]) continue;
      other.is_overlapped[index] = true;
      ++report.communicators[place].overlapped;
    }
    ++open;
    next->notes[++next->entered].time_outside_ops = outside;
  }
  report.own_time = duration_of(outside);
}

void Probes::update_communicator(Watch& watch, Stream& stream, int index, CommunicatorReport& report) {
  Memory& memory = ranks_[engine_.cohorts().ranks[watch.cohort][index]];
  const bool is_full = profile_ == ProbeProfile::kFull;
  const Note& issued = stream.notes[last_where(
      stream.notes, stream.issued, [&](const Note& note) { return note.row->issued_at(index) <= now_; })];
  const Note& entered = stream.notes[last_where(stream.notes, stream.entered,
                                                [&](const Note& note) { return note.row->entry[index] <= now_; })];
  const Row* open = entered.row != nullptr && entered.row->exit[index] > now_ ? entered.row : nullptr;
  stream.completed = stream.entered - (open != nullptr ? 1 : 0);
  stream.least_completed = std::min(stream.least_completed, stream.completed);
  const Note& completed = stream.notes[stream.completed];
  if (has_recorders_ && issued.row != nullptr)
    memory.moved_at = std::max(memory.moved_at, issued.row->issued_at(index));
  if (has_recorders_ && completed.row != nullptr)
    memory.moved_at = std::max(memory.moved_at, completed.row->exit[index]);

  if (report.entered != entered.seen.ops) {
    report.current = is_full ? call_of(*entered.row, index) : nccl_call_of(*entered.row, index);
    report.entered_at = duration_of(entered.row->entry[index]) + memory.clock_offset;
  }
  report.issued = (is_full ? issued : entered).seen.ops;
  report.entered = entered.seen.ops;
  report.completed = completed.seen.ops;
  report.collectives = entered.seen.collectives;
  report.hash = entered.seen.hash;
  if (!is_full) {
    report.stay = duration_of(stream.stay[index] + (open != nullptr ? now_ - open->entry[index] : 0));
    report.stays = entered.calls.ops;
  }
  auto& [begun, ended] = stream.sampled[index];
  const std::uint64_t beginnings = (is_full ? issued : entered).seen.collectives;
  for (const int chosen : stream.choose(stream.choices[0], std::exchange(begun, beginnings), beginnings))
    report.milestones.offer(
        milestone_of(watch, stream.notes[chosen], stream.notes[chosen].seen.collectives, index));
  for (const int chosen : stream.choose(stream.choices[1], std::exchange(ended, completed.seen.collectives),
                                        completed.seen.collectives)) {
    const Note& note = stream.notes[chosen];
    report.timings.offer({note.seen.collectives, note.signature,
                          duration_of(note.row->entry[index]) + memory.clock_offset,
                          duration_of(note.row->exit[index]) + memory.clock_offset});
  }
  lanes_.update(watch.cohort, stream.slot, index, open, report.lanes);
}

void Probes::update_steps(Watch& watch, int index, Report& report) {
  Stream& steps = watch.steps;
  last_where(steps.notes, steps.completed, [&](const Note& note) { return note.row->at[index] <= now_; });
  steps.least_completed = std::min(steps.least_completed, steps.completed);
  const std::uint64_t before = std::exchange(report.steps, steps.notes[steps.completed].seen.collectives);
  if (before == report.steps) return;
  for (const int chosen : steps.choose(steps.choices[0], before, report.steps))
    report.step_milestones.offer(
        milestone_of(watch, steps.notes[chosen], steps.notes[chosen].seen.collectives, index));
  for (const Note& note : std::span(steps.notes).first(steps.completed + 1).last(report.steps - before)) {
    const Time own_time = note.row->own_time[index];
    report.quickest_step =
        std::min(report.quickest_step,
                 duration_of(own_time - std::exchange(ranks_[report.rank].own_time_at_step, own_time)));
  }
}

/// The full probe takes it as a call is issued, and the others as its kernel begins.
Milestone Probes::milestone_of(Watch& watch, const Note& note, std::uint64_t position, int index) const {
  const Row& row = *note.row;
  const bool is_full = profile_ == ProbeProfile::kFull;
  const Time time = is_full || row.kind != Kind::kCall ? row.issued_at(index) : row.entry[index];
  const Note& then =
      time == row.at[index] ? note : watch.notes[last_where(watch.notes, note.hints[0], [&](const Note& each) {
        return is_up_to(each.row->at[index], *each.row, time, row);
      })];
  Milestone milestone{position,
                      duration_of(time) + ranks_[engine_.cohorts().ranks[watch.cohort][index]].clock_offset};
  const Time own_time = &then == &note ? row.own_time[index] : Spent(*then.row, index, time).own;
  milestone.own_time = duration_of(profile_ == ProbeProfile::kNcclPlugin ? note.time_outside_ops : own_time);
  if (is_full) {
    milestone.gpu_time = duration_of(own_time - Spent(*then.row, index, time).host);
    milestone.calls = note.all_calls;
    return milestone;
  }
  milestone.calls = then.blocking_ops;
  std::size_t searches = 0;
  for (const Stream& stream : watch.streams) {
    if (!stream.has_async_calls) continue;
    milestone.calls += stream
                           .notes[last_where(stream.notes, note.hints[1 + searches++ % 3],
                                             [&](const Note& each) {
                                               return is_up_to(each.row->entry[index], *each.row, time, row);
                                             })]
                           .seen.ops;
  }
  return milestone;
}

void Probes::forget(Watch& watch) {
  const std::uint64_t recorded = has_recorders_ ? FlightRecorder::kCapacity : 0;
  const Note* kept = &watch.notes[watch.least_current];
  const std::uint64_t calls = kept->all_calls;
  while (kept > watch.notes.data() && kept->all_calls + recorded > calls) --kept;
  std::int64_t number = kept->row->number;
  const auto trim = [&](Stream& stream) {
    const int past = std::min(stream.least_completed, static_cast<int>(stream.notes.size()) - 1);
    stream.notes.erase(stream.notes.begin(), stream.notes.begin() + past);
    stream.notes.front().row = nullptr;
    stream.choices = {};
    if (stream.notes.size() > 1) number = std::min(number, stream.notes[1].row->number);
  };
  std::ranges::for_each(watch.streams, trim);
  trim(watch.steps);
  watch.notes.erase(watch.notes.begin(), watch.notes.begin() + (number - watch.notes.front().row->number));
  engine_.forget(watch.cohort, number);
}

}  // namespace faultline::engine
