#pragma once

#include <vector>

#include "faultline/workloads/trace/trace.hpp"

namespace faultline::trace {

/// How long each step takes if the ranks work as the trace says, and each op takes its transfer from when its last
/// member has entered. Throws InputError if they would wait for each other for ever.
std::vector<double> replay(const Trace& trace);

// Both are NaN without values.
double mean_of(const std::vector<double>& values);
double median_of(std::vector<double> values);

}  // namespace faultline::trace
