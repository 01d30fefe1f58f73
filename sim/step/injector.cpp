#include "faultline/sim/step/injector.hpp"

namespace faultline::sim {

Injector::Injector(World& world, Streams& streams, SimulatedRanks& ranks, Timeline& timeline)
    : world_(world), streams_(streams), ranks_(ranks), timeline_(timeline), timer_(world.timers, [this] {
        apply_changes();
      }) {
  for (const Transport transport : kTransports) {
    for (Probe& probe : world.probes) probe.set_port(transport, {});
    for (const Rank rank : timeline.victims()) {
      next_changes_[rank] = 0s;
      for (const LinkId link : world.network.port_links(rank, transport))
        ports_on_link_.insert({link, {rank, transport}});
    }
  }
  world.network.on_impaired_use([this](LinkId link) { on_impaired_use(link); });
  apply_changes();
}

void Injector::apply_changes() {
  const Duration now = world_.now();
  Duration next = kNever;
  bool links_changed = false;
  std::vector<std::pair<Rank, Condition>> changed;
  for (auto& [rank, due] : next_changes_) {
    if (due <= now) {
      due = timeline_.next_change(rank, now);
      const Condition& condition = changed.emplace_back(rank, timeline_.condition(rank, now)).second;
      for (const Transport transport : kTransports) {
        links_changed |= set_share(world_.network.port_links(rank, transport), condition.port(transport).share);
        ports_[{rank, transport}].set_down(condition.port(transport).shows_down, now);
      }
      world_.probes[rank].set_pcie_percent(static_cast<int>(100 * condition.pcie_share));
      const int leaf = world_.job.cluster.leaf_of(rank);
      links_changed |= set_share(world_.network.uplinks(leaf), timeline_.uplink_share(leaf, now));
    }
    next = std::min(next, due);
  }
  if (links_changed) streams_.for_each_open_op(std::mem_fn(&Operation::on_links_changed));
  for (const auto& [rank, condition] : changed) ranks_.set_condition(rank, condition);
  if (next != kNever) timer_.set(next);
}

bool Injector::set_share(std::span<const LinkId> links, double share) {
  bool changed = false;
  for (const LinkId link : links) {
    if (!world_.network.set_share(link, share)) continue;
    world_.flows.refresh(link);
    changed = true;
  }
  return changed;
}

void Injector::on_impaired_use(LinkId link) {
  const auto [first, last] = ports_on_link_.equal_range(link);
  for (auto entry = first; entry != last; ++entry) {
    const auto [rank, transport] = entry->second;
    timeline_.note_link_effect(rank, transport, world_.now());
    ports_[entry->second].use(world_.now());
  }
}

void Injector::publish_ports() {
  for (auto& [key, port] : ports_) world_.probes[key.first].set_port(key.second, port.state_at(world_.now()));
}

}  // namespace faultline::sim
