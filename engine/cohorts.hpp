#pragma once

#include "faultline/core/job/job.hpp"

namespace faultline::engine {

/// A job's ranks, sorted into cohorts. The ranks of a cohort make the same calls, and each call meets the same
/// cohorts in the same numbers. They differ only in their times, so one column of times can stand for them all.
struct Cohorts {
  /// Each of the `loners` may leave its program, and so is a cohort of its own.
  Cohorts(const Job& job, const Ranks& loners);

  std::vector<Ranks> ranks;  ///< by cohort
  // By rank. One that the job has lost is in no cohort.
  std::vector<int> cohort_of;
  std::vector<int> index_of;
  /// By communicator. Those of one kind have their members in the same cohorts.
  std::vector<int> kind_of;
};

}  // namespace faultline::engine
