#pragma once

#include <vector>

#include "faultline/core/names.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline::trace {

/// One reason why a traced job's step is longer than it need be.
struct Cause {
  enum class Kind { kSlowWorker, kStageImbalance, kSequenceImbalance, kPauses, kSlowLink };

  Kind kind = Kind::kSlowWorker;
  Ranks ranks;
  double step_without = 0;  ///< in seconds
  std::string evidence;
};
constexpr auto names_of(Cause::Kind) {
  return name_list("slow_worker", "stage_imbalance", "sequence_imbalance", "pauses", "slow_link");
}

/// Steps are means, in seconds.
struct Causes {
  double measured_step = 0;
  double replayed_step = 0;
  std::vector<Cause> causes;              ///< the costliest first
  std::vector<std::vector<double>> work;  ///< by rank and step
};

/// Replays the job without each cause in turn.
Causes find_causes(const Trace& trace);

}  // namespace faultline::trace
