#pragma once

#include <algorithm>

#include "faultline/core/comm/method.hpp"
#include "faultline/core/comm/signature.hpp"
#include "faultline/core/comm/topology.hpp"

namespace faultline {

// NCCL's own figures for PAT: its share of a ring's rate, and seconds for each member.
constexpr double kPatEfficiency = 0.75;
constexpr double kPatTimePerMember = 2.8e-6;

/// What one call costs on healthy links that it has to itself, under a fabric that does not block. Times are in
/// seconds, unrounded, so that they can be fitted.
struct Cost {
  std::array<double, 2> busy{};  ///< of the busiest port, by Transport
  double latency = 0;            ///< that the transfer does not hide, a pipeline's filling included
  int chunks = 1;                ///< enough for a pipelined schedule to fill well within `latency`
  double least_transfer = 0;     ///< where its own channels hold it back, and leave the ports partly free

  double seconds() const { return std::max({busy[0], busy[1], least_transfer}) + latency; }
};

Cost cost_of(const Topology& topology, const Signature& signature, const Method& method);

/// What a protocol leaves of a rate, in bytes per second.
double with_protocol(double rate, Protocol protocol, const Topology& topology);

/// What an all-reduce through the NVLink switch would show in nccl-tests, were the network no limit.
Bandwidth nvls_bus_bandwidth(const Topology& topology);

}  // namespace faultline
