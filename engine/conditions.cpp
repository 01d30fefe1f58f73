#include "faultline/engine/conditions.hpp"

namespace faultline::engine {

Conditions::Conditions(Timeline& timeline, const Network& network, Duration end)
    : timeline_(timeline), ahead_(timeline), cluster_(network.cluster()), end_(end) {
  for (const Injected& fault : timeline.injected()) {
    if (fault.link) slowed_[static_cast<std::size_t>(*fault.link)] = true;
  }
  for (const Rank rank : victims()) {
    hardware_[rank];
    for (const Transport transport : kTransports) {
      for (const LinkId link : network.port_links(rank, transport)) owners_[link].push_back({rank, transport});
    }
    for (const LinkId link : network.uplinks(cluster_.leaf_of(rank))) owners_.try_emplace(link, 1, Owner{rank});
  }
}

const Conditions::Spell& Conditions::of(Rank rank, Time time) {
  Spell& spell = spells_[rank];
  if (time >= spell.from && time < spell.until) return spell;
  if (time >= kEndless) return spell = {{}, kEndless, HUGE_VAL};
  const Duration now = duration_of(time);
  const Duration change = ahead_.next_change(rank, now);
  return spell = {ahead_.condition(rank, now), time, change > end_ ? kEndless : time_of(change),
                  ahead_.uplink_share(cluster_.leaf_of(rank), now)};
}

double Conditions::share_of(LinkId link, Time time, Time& until) {
  double share = 1;
  for (const Owner& owner : owners_.at(link)) {
    const Spell& spell = of(owner.rank, time);
    share = std::min(share, owner.port ? spell.port(*owner.port).share : spell.uplink_share);
    until = std::min(until, spell.until);
  }
  return share;
}

void Conditions::note_use(LinkId link, Time time) {
  for (const auto& [rank, port] : owners_.at(link)) {
    if (!port) continue;
    ahead_.note_link_effect(rank, *port, duration_of(time));
    if (of(rank, time).port(*port).shows_down) hardware_[rank].uses.emplace(duration_of(time), *port);
  }
}

void Conditions::catch_up(Duration now) {
  now_ = now;
  timeline_.adopt_effects(ahead_, now);
  for (auto& [rank, hardware] : hardware_) {
    while (true) {
      const Duration change = hardware.next_change;
      const auto use = hardware.uses.begin();
      if (use != hardware.uses.end() && use->first < change && use->first <= now) {
        hardware.ports[static_cast<std::size_t>(use->second)].use(use->first);
        hardware.uses.erase(use);
        continue;
      }
      if (change > now) break;
      const Condition condition = timeline_.condition(rank, change);
      if (condition.dead) timeline_.note_effect(rank, Site::kCrash, change);
      for (const std::size_t port : {0, 1})
        hardware.ports[port].set_down(condition.ports[port].shows_down, change);
      hardware.pcie_share = condition.pcie_share;
      hardware.next_change = timeline_.next_change(rank, change);
    }
  }
}

void Conditions::show(Report& report) {
  Hardware& hardware = hardware_.at(report.rank);
  for (const std::size_t port : {0, 1}) report.ports[port] = hardware.ports[port].state_at(now_);
  report.pcie_percent = static_cast<int>(100 * hardware.pcie_share);
}

}  // namespace faultline::engine
