#pragma once

#include <map>

#include "faultline/engine/port.hpp"
#include "faultline/sim/step/ranks.hpp"

namespace faultline::sim {

/// Makes the timeline's conditions true of the ranks and the links, each at its time.
class Injector {
 public:
  Injector(World& world, Streams& streams, SimulatedRanks& ranks, Timeline& timeline);

  /// Shows in the probes what their ports' hardware has counted.
  void publish_ports();

 private:
  void apply_changes();
  bool set_share(std::span<const LinkId> links, double share);
  void on_impaired_use(LinkId link);

  World& world_;
  Streams& streams_;
  SimulatedRanks& ranks_;
  Timeline& timeline_;
  Timer timer_;
  std::map<Rank, Duration> next_changes_;
  std::map<std::pair<Rank, Transport>, engine::Port> ports_;
  std::multimap<LinkId, std::pair<Rank, Transport>> ports_on_link_;
};

}  // namespace faultline::sim
