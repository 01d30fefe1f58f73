#pragma once

#include "faultline/core/job/program.hpp"
#include "faultline/workloads/losses.hpp"

namespace faultline {

/// The programs of a step that the user spelled out.
struct SpelledOutStep {
  std::vector<Program> programs;
  std::vector<int> program_by_rank;  ///< empty if all ranks have the one program
  /// The groups that the step lists, less lost ranks. A rank numbers those that it is in from 0, in this order.
  std::vector<Ranks> listed_groups;
  std::vector<std::vector<Bytes>> uneven_sizes;
};

/// Throws InputError for a step that is too long, that would hang, or that leaves a rank with nothing to do.
SpelledOutStep spell_out(const Workload& workload, const Survivors& survivors);

}  // namespace faultline
