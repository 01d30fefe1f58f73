#pragma once

#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/wait_graph.hpp"

namespace faultline::analyzer {

/// H1 and H3: the origins of the wait graph that have themselves got nothing done for `hang_after`, and the links
/// on which the others' messages are stuck. `stuck` are the ranks whose waits the graph holds.
Findings find_hangs(const JobView& view, const Ranks& stuck, const WaitGraph& graph, const Findings& mismatches,
                    Duration hang_after, Duration now);

}  // namespace faultline::analyzer
