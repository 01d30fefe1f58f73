// The flight recorders of a hung job, from the last calls that the probes have kept.
#include "faultline/engine/probe_notes.hpp"

namespace faultline::engine {

FlightDumps::OfRanks Probes::dumps_if_still_for(Duration time) {
  const auto row_of = [&](Rank rank) -> const Row& {
    Watch& watch = watches_[engine_.cohorts().cohort_of[rank]];
    const int index = engine_.cohorts().index_of[rank];
    return *watch
                .notes[last_where(watch.notes, watch.current,
                                  [&](const Note& note) { return note.row->at[index] <= now_; })]
                .row;
  };
  const Ranks living = those_of(job_.members(), [&](Rank rank) {
    return !has_failed(rank) && !(ranks_[rank].is_victim && engine_.conditions().of(rank, now_).dead);
  });
  const auto is_still = [&](Rank rank) {
    const Row& row = row_of(rank);
    return now_ - ranks_[rank].moved_at >= time_of(time) && row.kind <= Row::Kind::kHostWork &&
           now_ < row.until[engine_.cohorts().index_of[rank]];
  };
  FlightDumps::OfRanks dumps;
  if (!std::ranges::all_of(living, is_still) ||
      std::ranges::none_of(living, [&](Rank rank) { return row_of(rank).kind <= Row::Kind::kWait; }))
    return dumps;
  for (const Rank rank : living) {
    const Watch& watch = watches_[engine_.cohorts().cohort_of[rank]];
    const int index = engine_.cohorts().index_of[rank];
    const Duration offset = ranks_[rank].clock_offset;
    Report state = reports_[rank];
    auto recorder = std::make_shared<FlightRecorder>();
    recorder->note_completion(duration_of(ranks_[rank].moved_at) + offset);
    for (const Note& note : watch.notes) {
      if (note.row->kind != Row::Kind::kCall || note.row->issued_at(index) > now_) continue;
      recorder->note_call({note.all_calls - 1, note.place, call_of(*note.row, index), note.calls.ops,
                           note.calls.collectives, duration_of(note.row->issued_at(index)) + offset});
      state.calls = note.all_calls;
    }
    for (std::size_t place = 0; place < watch.streams.size(); ++place) {
      const auto calls_where = [&](const auto& has_come) {
        int hint = 0;
        const std::vector<Note>& notes = watch.streams[place].notes;
        return notes[last_where(notes, hint, [&](const Note& note) { return has_come(*note.row) <= now_; })]
            .calls.ops;
      };
      CommunicatorReport& communicator = state.communicators[place];
      communicator.issued = calls_where([&](const Row& row) { return row.issued_at(index); });
      communicator.entered = calls_where([&](const Row& row) { return row.entry[index]; });
      communicator.completed = calls_where([&](const Row& row) { return row.exit[index]; });
    }
    dumps.emplace_back(std::move(state), std::move(recorder));
  }
  return dumps;
}

}  // namespace faultline::engine
