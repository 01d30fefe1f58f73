#include <fmt/ranges.h>

#include "faultline/report/cluster.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/report/tables.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostShown = 20;

/// The kind of fault that a study takes it for.
std::string_view kind_of(const Json& incident) {
  const auto fault_class = parse_name<FaultClass>(incident.at("class").get<std::string>(), "class");
  const auto component = parse_name<Component>(incident.at("component").get<std::string>(), "component");
  switch (fault_class) {
    case FaultClass::kH2:
      return "mismatch";
    case FaultClass::kH3:
      if (component == Component::kNic || component == Component::kSwitch) return "link_drop";
      if (component == Component::kSoftware || component == Component::kStorage) return "exception";
      return component == Component::kGpu || component == Component::kNvlink ? "gpu_hang" : "crash";
    case FaultClass::kS1:
    case FaultClass::kS3:
      return component == Component::kHost ? "input_delay" : "throttle";
    case FaultClass::kS2:
      return "link_degrade";
    case FaultClass::kC1:
      return "exception";
    default:
      return "stall";
  }
}

std::string hosts_of(const Json& incident) {
  constexpr std::size_t kMostHosts = 3;
  const std::vector<std::string> hosts = incident.at("hosts");
  const std::string more = hosts.size() > kMostHosts ? fmt::format(" and {} more", hosts.size() - kMostHosts) : "";
  return fmt::format("{}{}", fmt::join(std::span(hosts).first(std::min(hosts.size(), kMostHosts)), ", "), more);
}

}  // namespace

std::string to_text(const HistoryExcerpt& history) {
  if (history.incidents.empty()) return "No incidents.\n";
  std::vector<Cells> hosts{{"Host", "Last named", "Jobs", "Incidents", "Of hardware"}};
  for (const HostRecord& each : std::span(history.hosts).first(std::min(history.hosts.size(), kMostShown)))
    hosts.push_back({printable(each.host), each.last, std::to_string(each.jobs), std::to_string(each.incidents),
                     std::to_string(each.of_hardware)});
  std::vector<Cells> incidents{{"Time", "Job", "Class", "Component", "Action", "Where"}};
  for (const Json& each : std::span(history.incidents).last(std::min(history.incidents.size(), kMostShown))) {
    Cells& cells = incidents.emplace_back();
    for (const char* key : {"time", "job", "class", "component", "action"})
      cells.push_back(printable(each.at(key).get<std::string>()));
    cells.push_back(describe_ranks(each.at("ranks").get<Ranks>()) +
                    (each.at("hosts").empty() ? "" : " on " + printable(hosts_of(each))));
  }
  const auto title = [](std::string_view what, std::size_t count, std::string_view which) {
    return fmt::format(
        "{}: {}{}\n", what, count,
        count > kMostShown ? fmt::format(", of which the {} {} follow; --json has all", kMostShown, which) : "");
  };
  return title("Hosts named", history.hosts.size(), "most often named") + aligned(hosts, 2) + '\n' +
         title("Incidents", history.incidents.size(), "latest") + aligned(incidents, incidents.front().size());
}

std::string to_json(const HistoryExcerpt& history) {
  Json hosts = Json::array();
  for (const HostRecord& each : history.hosts)
    hosts.push_back({{"host", each.host},
                     {"incidents", each.incidents},
                     {"jobs", each.jobs},
                     {"of_hardware", each.of_hardware},
                     {"last", each.last}});
  return dump({{"version", kJsonVersion}, {"incidents", history.incidents}, {"hosts", hosts}});
}

/// An incident is one failure however many hosts it names. A slowness that names none is no node's failure.
std::string to_csv(const HistoryExcerpt& history) {
  std::string text = fmt::format("{}\n", kFailureLogHeader);
  for (const Json& each : history.incidents) {
    const std::string fault_class = each.at("class");
    const Json& hosts = each.at("hosts");
    if (hosts.empty() && is_slowness(parse_name<FaultClass>(fault_class, "class"))) continue;
    text += fmt::format("{},{},{},{},{}\n", each.at("time").get<std::string>(),
                        csv_cell(hosts.empty() ? "no host" : hosts.front().get<std::string>()), kind_of(each),
                        csv_cell(each.at("job").get<std::string>()), fault_class);
  }
  return text;
}

}  // namespace faultline
