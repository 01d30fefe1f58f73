#pragma once

#include <map>

#include "faultline/sim/ranks.hpp"

namespace faultline::sim {

/// Makes the timeline's conditions true of the ranks and the links, each at its time.
class Injector {
 public:
  Injector(World& world, Streams& streams, SimulatedRanks& ranks, Timeline& timeline);

  /// Shows in the probes what their ports' hardware has counted.
  void publish_ports();

 private:
  struct Port {
    PortState state;
    bool is_retrying = false;  ///< it is down, and something wants to cross it
    Duration counted_until{};
  };

  void apply_changes();
  bool set_share(std::span<const LinkId> links, double share);
  void update_port(Port& port, bool shows_down) const;
  void on_impaired_use(LinkId link);

  World& world_;
  Streams& streams_;
  SimulatedRanks& ranks_;
  Timeline& timeline_;
  Timer timer_;
  std::map<Rank, Duration> next_changes_;
  std::map<std::pair<Rank, Transport>, Port> ports_;
  std::multimap<LinkId, std::pair<Rank, Transport>> ports_on_link_;
};

}  // namespace faultline::sim
