#pragma once

#include <deque>

#include "faultline/engine/series.hpp"

namespace faultline::engine {

/// A time in which a disturbed op keeps one pace.
struct Leg {
  Time from = 0;
  Time until = 0;
  double progress = 0;  ///< the fraction done before it
  double gain = 0;      ///< 0 while the op is stuck
  const Price* price = nullptr;
};

/// The legs of the disturbed ops among those that one call stands for, by group.
using Passages = std::map<int, std::vector<Leg>>;

struct Row;

/// A collective, or one direction of a send_recv.
struct Part {
  Row* row = nullptr;
  Series* series = nullptr;
  int side = 0;
  Column load;  ///< of each rank's experts, if it carries tokens to or from uneven ones
  // The rest is set once the ops are timed.
  Column began;  ///< when the op first moved; only for an async call
  Column exit;
  std::array<Column, 2> extra_wire;  ///< by Transport, if any: what noise and other ops add, as a share
  Column slack;  ///< if any: the part of `exit` that a rank has only waited for members that lost more than it did
  Column crowded;  ///< if any: the share that other groups of the series have added to each rank's op
  std::shared_ptr<const Passages> passages;
  Time first_began = kEndless;
  Time first_exit = kEndless;  ///< no rank's is earlier
  Time last_exit = kEndless;   ///< nor later

  const Seating::Side& seats() const { return series->seating->sides[side]; }
};

/// One point of a cohort's program, and when each of its ranks comes there and goes on. Between rows they compute.
/// A time that is not known yet is endless.
struct Row {
  enum class Kind : std::uint8_t {
    kCall,
    kWait,
    kHostWork,  ///< as for input, garbage collection or a stall
    kStepEnd,   ///< and the checkpoint after it
    kFailure,
  };

  Kind kind = Kind::kHostWork;
  int slot = 0;
  std::int64_t number = 0;
  Column at;
  Column until;
  // Up to `at`.
  Column own_time;
  Column host_time;   ///< the part of own time in which the GPU is idle
  Column phase_time;  ///< in checkpoints, and after a failure

  // Of a call.
  bool blocks = true;
  bool is_dispatch = false;
  int part_count = 0;
  int untimed_parts = 0;
  Column entry;
  Column exit;
  std::array<Part, 2> all_parts;                   ///< a send comes before a receive
  std::vector<std::pair<int, Time>> issued_early;  ///< by the hosts of ranks whose kernel hangs

  std::span<Part> parts() { return std::span(all_parts).first(part_count); }
  std::span<const Part> parts() const { return std::span(all_parts).first(part_count); }
  const Signature& signature() const { return all_parts[0].series->signature; }

  Time issued_at(int index) const {
    for (const auto& [early, time] : issued_early) {
      if (early == index) return time;
    }
    return at[index];
  }
};

/// What a cohort has done lately.
struct History {
  History(const Ranks& cohort, int slots)
      : ranks(cohort), columns(size()), endless(columns.filled(kEndless)), queues(slots) {}

  int size() const { return static_cast<int>(ranks.size()); }

  const Ranks& ranks;
  std::vector<int> victims;  ///< of any fault
  ColumnPool columns;
  Column endless;
  std::deque<Row> rows;
  /// By slot: the calls that may still be running, in their order. Those of a slot run one at a time.
  std::vector<std::vector<Row*>> queues;
};

}  // namespace faultline::engine
