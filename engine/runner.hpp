#pragma once

#include "faultline/engine/engine.hpp"
#include "faultline/faults/mismatch.hpp"

namespace faultline::engine {

/// Where a cohort is in its program.
struct Engine::Runner : History, ProgramPlace {
  Runner(const Job& job, int number, const Ranks& members)
      : History(members, job.slots), cohort(number), program(job.program_of(members.front())), waited(job.slots) {}

  int cohort;
  const Program& program;
  std::uint64_t step = 0;
  bool has_input = false;
  bool has_called = false;  ///< in this step
  bool is_loner = false;
  std::int64_t row_count = 0;
  const Row* awaited = nullptr;  ///< the call that its last row waits for, until that is timed

  Time earliest = 0;  ///< no clock is before it
  Time step_began_at = 0;
  Column clock = columns.filled(0);
  Column own_time = clock;
  Column host_time = clock;
  Column phase_time = clock;
  std::vector<std::pair<int, Time>> stuck_hosts;  ///< which issue the next call before they have come to it

  int paced_pass = -1;
  Noise::Crew crew{ranks};
  Column paces = columns.take();
  std::optional<int> loaded_micro_batch;
  Column loads;
  Column next_collection;  ///< of garbage, if there is any
  std::vector<std::uint64_t> collections;
  std::vector<Time> waited;  ///< by slot, of its first rank
};

/// Each until the time that `release_of` gives for its rank and its clock.
void Engine::hold_victims(Runner& runner, Row::Kind kind, const auto& release_of) {
  Column until;
  for (const int i : runner.victims) {
    const Time release = release_of(runner.ranks[i], runner.clock[i]);
    if (release == runner.clock[i]) continue;
    if (!until) until = runner.columns.copy(runner.clock);
    until[i] = release;
  }
  if (until) hold(runner, kind, std::move(until));
}

}  // namespace faultline::engine
