#pragma once

// What the probes note of a cohort's rows, and how they find a rank among those notes.

#include "faultline/core/telemetry/probe.hpp"
#include "faultline/engine/probes.hpp"

namespace faultline::engine {

/// The last of `notes` that `has_come` holds for, as it does for the first. Neighbouring ranks are mostly at the
/// same note, so the search spreads out from `hint`, which it then replaces.
template <class Note>
int last_where(const std::vector<Note>& notes, int& hint, const auto& has_come) {
  const auto size = static_cast<int>(notes.size());
  int low = std::min(hint, size - 1);
  int high = low + 1;
  for (int step = 1; low > 0 && !has_come(notes[low]); step *= 2)
    high = std::exchange(low, std::max(low - step, 0));
  for (int step = 1; high < size && has_come(notes[high]); step *= 2)
    low = std::exchange(high, std::min(high + step, size));
  while (high - low > 1) (has_come(notes[(low + high) / 2]) ? low : high) = (low + high) / 2;
  return hint = low;
}

inline Call call_of(const Row& row, int index) {
  Call call{row.signature()};
  for (const Part& part : row.parts()) {
    const Seating::Side& side = part.seats();
    if (side.way != Seating::Way::kBoth)
      (side.way == Seating::Way::kSending ? call.send_to : call.receive_from) =
          part.series->seating->ranks[side.seats[index] ^ 1];
  }
  return call;
}

/// Of one communicator, up to and with a call.
struct Counts {
  std::uint64_t ops = 0;
  std::uint64_t collectives = 0;
  std::uint64_t hash = 0;

  Counts after(std::uint64_t more, const Signature* collective) const {
    if (collective == nullptr) return {ops + more, collectives, hash};
    return {ops + more, collectives + 1, hash + hash_of_call(*collective, collectives + 1)};
  }
};

/// What a probe has learned of the order of calls, with places for communicators.
struct Learned {
  std::vector<CallPattern> patterns;
  Departures departures;
};

/// What holds at a row for all ranks of the cohort.
struct Probes::Note {
  const Row* row = nullptr;
  int place = 0;  ///< of a call's communicator, in the report
  Counts calls;   ///< there
  Counts seen;    ///< the same as the probe counts them
  Signature signature;
  std::uint64_t all_calls = 0;
  std::uint64_t blocking_ops = 0;  ///< as the probe counts them, on the communicators without async calls
  std::shared_ptr<const Learned> learned;
  mutable std::array<int, 4> hints{};  ///< for the searches of its milestone
  Time time_outside_ops = 0;           ///< at the entry of the rank at hand
};

/// A cohort's calls in one slot, or its steps. The first note is the last that all ranks are past, without a row.
struct Probes::Stream {
  /// The notes that a sample takes from those after one count of collectives, and up to another.
  struct Choice {
    std::pair<std::uint64_t, std::uint64_t> range;
    std::vector<int> notes;
  };

  const std::vector<int>& choose(Choice& choice, std::uint64_t after, std::uint64_t last) const {
    if (std::exchange(choice.range, {after, last}) == std::pair(after, last)) return choice.notes;
    struct Event {
      std::uint64_t position;
    };
    Sample<Event> sample;
    const std::uint64_t stride =
        std::bit_floor(std::max<std::uint64_t>((last - after) / Sample<Event>::kCapacity, 1));
    for (std::uint64_t position = (after / stride + 1) * stride; position <= last; position += stride)
      sample.offer({position});
    choice.notes.clear();
    for (const auto [position] : sample) {
      int hint = static_cast<int>(position - notes.front().seen.collectives - 1);
      choice.notes.push_back(
          1 + last_where(notes, hint, [&](const Note& note) { return note.seen.collectives < position; }));
    }
    return choice.notes;
  }

  int slot = 0;
  bool has_async_calls = false;
  std::vector<Note> notes{1};
  // Of the rank at hand.
  int issued = 0;
  int entered = 0;
  int completed = 0;
  int least_completed = 0;  ///< of all ranks
  std::array<Choice, 2> choices;
  // By rank: the collectives that its samples have been offered, and its time in ops that have ended.
  std::vector<std::array<std::uint64_t, 2>> sampled;
  std::vector<Time> stay;
  std::vector<bool> is_overlapped;  ///< its open op
};

struct Probes::Watch {
  int cohort = 0;
  Probe learner;                ///< is told of each call, for what it learns of their order
  std::vector<Stream> streams;  ///< by place
  std::vector<int> places;      ///< by slot
  Stream steps;
  std::vector<Note> notes;
  int current = 0;  ///< of the rank at hand
  int least_current = 0;
};

}  // namespace faultline::engine
