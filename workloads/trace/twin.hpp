#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline::trace {

/// Gives a job that has its cluster the trace's programs. A larger cluster holds several copies of the traced
/// ranks, one after the other, and must be a whole multiple of them. Returns the traced group of each
/// communicator. With `warms_up` the first step comes twice.
std::vector<int> fill_in_twin(const Trace& trace, Job& job, bool warms_up = false);

/// What a twin on so many ranks takes for granted, beyond the trace's own assumptions.
std::vector<std::string> assumptions_of_widening(const Trace& trace, int ranks);

}  // namespace faultline::trace
