#pragma once

#include "faultline/core/cluster.hpp"
#include "faultline/sim/calibration/nccl_log.hpp"

namespace faultline {

/// Warnings that the logs are of a cluster with a fault, which a fit would make permanent.
std::vector<std::string> signs_of_sickness(const Cluster& described, const Cluster& fitted,
                                           const std::vector<sim::NcclRun>& runs);

}  // namespace faultline
