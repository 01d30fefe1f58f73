// An error on a connection is printed at both of its ends, and names the other one. So the host that prints it
// says little. The one at fault is the host whose port went down, or else the one that all failed connections
// share.
#include <fmt/ranges.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

/// Every process on a host hears of a port's event, so the port's own rank is the one that used it.
Ranks ranks_behind(const Incident& incident, const Facts& events) {
  const Fact& event = *events.front();
  Ranks users = ranks_of(incident.those([&](const Fact& fact) {
    return fact.kind == Kind::kRetriesExceeded && fact.host == event.host &&
           (fact.name == event.name || fact.name.empty() || event.name.empty());
  }));
  if (!users.empty()) return users;
  const Ranks reporters = ranks_of(events);
  return reporters.size() == 1 ? reporters : Ranks{};
}

std::vector<Diagnosis> find_ports(const Incident& incident) {
  constexpr std::size_t kMostPorts = 256;
  // A port that came back before any connection ran out of retries has done no harm.
  std::map<std::tuple<int, std::string, std::string>, std::int64_t> back_at;
  for (const Fact* up : incident.has(Kind::kRetriesExceeded) ? Facts{} : incident.all(Kind::kPortUp))
    back_at[{up->stream, up->host, up->name}] = up->line;
  const Facts events = incident.those([&](const Fact& fact) {
    if (fact.kind != Kind::kPortDown || incident.is_late(fact)) return false;
    const auto back = back_at.find({fact.stream, fact.host, fact.name});
    return back == back_at.end() || back->second < fact.line;
  });
  if (events.empty()) return {};
  std::map<std::string, Facts> ports;
  for (const Fact* event : events)
    ports[event->name.empty() ? event->host : event->host + ' ' + event->name].push_back(event);
  Facts firsts;
  std::vector<std::string> names;
  Ranks ranks;
  for (const auto& [name, of_port] : ports) {
    firsts.push_back(of_port.front());
    if (names.size() == kMostPorts) continue;
    names.push_back(name);
    ranks = united(ranks, ranks_behind(incident, of_port));
  }
  Diagnosis diagnosis = incident.diagnose(
      FaultClass::kH3, Component::kNic, Action::kCheckFabric, firsts,
      fmt::format("An InfiniBand port went down on {}; check the cable{}. The peers that other errors name need "
                  "not be at fault.",
                  fmt::join(names, ", "), names.size() > 1 ? "s, and any switch that they share" : ""));
  diagnosis.ranks = ranks;
  return {diagnosis};
}

std::vector<Diagnosis> find_unreachable_host(const Incident& incident) {
  const Facts errors = incident.those([&](const Fact& fact) {
    return fact.kind == Kind::kRetriesExceeded && !fact.host.empty() && !incident.is_late(Fact{.time = fact.time});
  });
  std::set<std::pair<std::string, std::string>> connections;
  for (const Fact* error : errors) {
    const std::string peer = incident.processes().host_at(error->peer);
    connections.insert(std::minmax(error->host, peer));
  }
  std::map<std::string, std::size_t> ends;
  for (const auto& [one, other] : connections) ++ends[one], ++ends[other];
  const auto shared = std::ranges::find(ends, connections.size(), [](const auto& end) { return end.second; });
  if (connections.size() < 2 || shared == ends.end()) return {};
  Facts own = errors;
  std::erase_if(own, [&](const Fact* error) { return error->host != shared->first; });
  // A host that reports nothing itself may have lost its processes, and not its link.
  if (own.empty()) return {};
  return {incident.diagnose(
      FaultClass::kH3, Component::kNic, Action::kCheckFabric, own,
      fmt::format("InfiniBand ran out of retries between {} and {} other hosts, and between no others; "
                  "check that host's NIC and cable.",
                  shared->first, connections.size()))};
}

}  // namespace

std::vector<Diagnosis> find_network_failures(const Incident& incident) {
  if (incident.has_ended_by_itself()) return {};
  const std::vector<Diagnosis> ports = find_ports(incident);
  return ports.empty() ? find_unreachable_host(incident) : ports;
}

}  // namespace faultline::logs
