#pragma once

#include "faultline/detectors/analyzer/job_state.hpp"

namespace faultline::analyzer {

/// Why the job has stopped. Empty if nothing shows that it has.
std::vector<Diagnosis> find_origins(const JobState& state);

}  // namespace faultline::analyzer
