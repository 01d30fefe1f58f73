#include "faultline/sim/injector.hpp"

namespace faultline::sim {
namespace {

// How often a port sends again what was not acknowledged. An assumption: only the counter's growth means anything.
constexpr Duration kRetryInterval = 50ms;

}  // namespace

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
        update_port(ports_[{rank, transport}], condition.port(transport).shows_down);
      }
      world_.probes[rank].set_pcie_percent(static_cast<int>(100 * condition.pcie_share));
      const int leaf = world_.job.cluster.leaf_of(rank);
      links_changed |= set_share(world_.network.uplinks(leaf), timeline_.uplink_share(leaf, now));
    }
    next = std::min(next, due);
  }
  if (links_changed) streams_.on_links_changed();
  for (const auto& [rank, condition] : changed) ranks_.set_condition(rank, condition);
  world_.next_fault_change = next;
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

void Injector::update_port(Port& port, bool shows_down) const {
  if (port.is_retrying) {
    const auto retries = (world_.now() - port.counted_until) / kRetryInterval;
    port.state.retries += retries;
    port.counted_until += retries * kRetryInterval;
  }
  port.state.set_up(!shows_down);
  port.is_retrying = port.is_retrying && shows_down;
}

void Injector::on_impaired_use(LinkId link) {
  const auto [first, last] = ports_on_link_.equal_range(link);
  for (auto entry = first; entry != last; ++entry) {
    const auto [rank, transport] = entry->second;
    timeline_.note_link_effect(rank, transport, world_.now());
    Port& port = ports_[entry->second];
    if (port.state.up || port.is_retrying) continue;
    port.is_retrying = true;
    port.counted_until = world_.now();
  }
}

void Injector::publish_ports() {
  for (auto& [key, port] : ports_) {
    update_port(port, !port.state.up);
    world_.probes[key.first].set_port(key.second, port.state);
  }
}

}  // namespace faultline::sim
