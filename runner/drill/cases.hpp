#pragma once

#include "faultline/faults/fault.hpp"
#include "faultline/real/torch/course.hpp"

namespace faultline {

inline constexpr auto kDrillCases =
    name_list("crash", "stall", "slow", "preempt", "link_drop", "torn_checkpoint", "disk_full", "nan");

struct DrillCase {
  std::string name;
  std::vector<Fault> faults;
  std::string why_not;  ///< if it has none, as it means nothing for this job
};

/// Aims one of kDrillCases at a job that went as `undisturbed` did, and that is followed for so many steps.
DrillCase plan_case(std::string_view name, const real::JobCourse& undisturbed, std::uint64_t steps);

/// For a job that does not end in time: its first steps, with enough checkpoints among them.
std::uint64_t steps_to_drill(const real::JobCourse& undisturbed);

}  // namespace faultline
