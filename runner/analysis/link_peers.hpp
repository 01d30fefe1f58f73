#pragma once

#include <map>
#include <set>

#include "faultline/config/scenario.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"
#include "faultline/faults/truth.hpp"

namespace faultline {

/// Learns from a run's telemetry who is at the other end of each faulty link. Only the scorer is told.
class LinkPeers {
 public:
  /// The scenario must outlive it.
  explicit LinkPeers(const Scenario& scenario);

  void receive(const Report& report, const Manifest& manifest);

  /// With all who share a NIC with one of them. Empty for a fault that is not a link's.
  Ranks of(const Injected& fault) const;

 private:
  const Cluster& cluster_;
  std::map<Rank, std::array<std::set<Rank>, kTransports.size()>> peers_;
};

}  // namespace faultline
