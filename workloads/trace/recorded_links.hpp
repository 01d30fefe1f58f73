#pragma once

#include "faultline/core/comm/communicator.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline::trace {

/// The cluster with links as fast as the traced job's were. The traced ranks are taken to have been its first.
Cluster with_recorded_links(const Trace& trace, const Cluster& cluster, const CommunicatorSettings& settings);

}  // namespace faultline::trace
