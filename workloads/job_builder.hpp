#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/workloads/roles.hpp"

namespace faultline {

/// Gives a job that has its cluster the workload's programs, communicators and bindings. Throws InputError.
void fill_in_job(const Workload& workload, const Survivors& survivors, const Roles& roles, Job& job);

}  // namespace faultline
