#pragma once

#include "faultline/detectors/explain/job_state.hpp"
#include "faultline/detectors/flight/rank_positions.hpp"

namespace faultline::flight {

/// Where the dumps leave each rank, and the calls in them that differ.
explain::JobState state_of(const Record& record);

/// The first collective in which a group's members differ, whether it hung or not. Failing that, the unfinished
/// sends whose receives have another size or type.
void add_mismatches(const Record& record, const RankPositions& positions, explain::JobState& state);

/// `entry` is one of the dump's.
explain::Habit habit_of(const Dump& dump, const Entry& entry);

/// S1, from the times at which blocking collectives were enqueued.
std::vector<Diagnosis> find_stragglers(const Record& record);

}  // namespace faultline::flight
