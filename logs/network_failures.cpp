// An error on a connection is printed at both of its ends, and names the other one. So the host that prints it
// says little. The one at fault is the host whose port went down, or else the one that all failed connections
// share.
#include <fmt/core.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

void find_ports(const Incident& incident, Observations& seen) {
  // A port that came back before any connection ran out of retries has done no harm.
  std::map<std::tuple<int, std::string, std::string>, std::int64_t> back_at;
  for (const Fact* up : incident.has(Kind::kRetriesExceeded) ? Facts{} : incident.all(Kind::kPortUp))
    back_at[{up->stream, up->host, up->name}] = up->line;
  std::map<std::string, Facts> ports;
  for (const Fact* event : incident.all(Kind::kPortDown)) {
    if (!incident.is_late(*event) && back_at[{event->stream, event->host, event->name}] < event->line)
      ports[event->name.empty() ? event->host : event->host + ' ' + event->name].push_back(event);
  }
  std::map<std::string, Facts> users;
  for (const Fact* error : incident.all(Kind::kRetriesExceeded)) {
    for (const std::string& port : {error->host, error->host + ' ' + error->name}) users[port].push_back(error);
  }
  Facts firsts;
  Facts own;
  for (const auto& [name, events] : ports) {
    firsts.push_back(events.front());
    // Every process on a host hears of a port's event, so the port's own rank is the one that used it.
    const Facts& errors = users.contains(name) ? users[name] : users[events.front()->host + ' '];
    std::ranges::copy(errors.empty() && ranks_of(events).size() == 1 ? events : errors, std::back_inserter(own));
  }
  if (ports.empty()) return;
  const std::string names =
      ports.begin()->first + (ports.size() > 1 ? fmt::format(" and {} more", ports.size() - 1) : "");
  seen.emplace_back(incident.observe(Sign::kPortDown, firsts, names)).ranks = ranks_of(own);
}

/// A peer that has died breaks connections too, so the far end must be known to have lived.
void find_broken_connections(const Incident& incident, Observations& seen) {
  const Processes& processes = incident.processes();
  Facts errors = incident.those([&](const Fact& fact) {
    return fact.kind == Kind::kRetriesExceeded && !fact.host.empty() && !fact.peer.empty() &&
           !incident.is_late(Fact{.time = fact.time});
  });
  std::set<std::pair<std::string, std::string>> connections;
  for (const Fact* error : errors) connections.insert(std::minmax({error->host, processes.host_at(error->peer)}));
  std::map<std::string, std::size_t> ends;
  for (const auto& [one, other] : connections) ++ends[one], ++ends[other];
  const auto shared = std::ranges::find(ends, connections.size(), [](const auto& end) { return end.second; });
  Observation all = incident.observe(Sign::kNetworkError, errors);
  if (connections.size() < 2 || shared == ends.end()) {
    const auto has_spoken = [&](const auto& end) {
      return std::ranges::binary_search(all.hosts, end.first) || processes.on_host(end.first).empty();
    };
    all.is_ambiguous = true;
    if (all.hosts.size() > 1 && std::ranges::all_of(ends, has_spoken)) seen.push_back(all);
    return;
  }
  std::erase_if(errors, [&](const Fact* error) { return error->host != shared->first; });
  if (errors.empty() && !incident.silent().empty()) return;
  seen.push_back(
      {Sign::kNetworkError,
       errors.empty() ? processes.on_host(shared->first) : ranks_of(errors),
       fmt::format(" between {} and {} other hosts, and between no others,", shared->first, connections.size()),
       all.sources,
       {shared->first}});
}

}  // namespace

void add_network_failures(const Incident& incident, explain::JobState& state) {
  if (incident.has_failed() || incident.outcome() == JobOutcome::kUnknown) find_ports(incident, state.seen);
  find_broken_connections(incident, state.seen);
  Facts lines = incident.all(Kind::kNoDevice);
  std::set<std::string> hosts;
  for (const Fact* fact : incident.all(Kind::kOnSockets)) hosts.insert(fact->host);
  if (lines.empty() || hosts.size() < 2) return;
  if (incident.outcome() == JobOutcome::kUnknown) {
    Observation& seen = state.seen.emplace_back(incident.observe(Sign::kOnSockets, lines));
    seen.ranks = incident.processes().on_hosts(seen.hosts);
  } else {
    state.warnings.push_back("NCCL could not open an InfiniBand device, and sent over TCP." +
                             incident.quote(lines));
  }
}

}  // namespace faultline::logs
