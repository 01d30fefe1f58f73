#include "faultline/config/failure_trace.hpp"

#include <deque>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

constexpr Bytes kLargestTrace{64 << 20};
constexpr int kDeepestTrace = 16;
constexpr double kMostDays = 3650;

struct Event {
  Duration at;
  bool starts;
  std::string server;
  const FaultKind* kind;
};

const FaultKind* kind_of(const nlohmann::json& type) {
  const std::string part =
      type.is_object() ? type.value("Class", "") : (type.is_string() ? type.get<std::string>() : "");
  const std::string detail = lower_case(type.is_object() ? type.value("Desc", "") : "");
  const bool is_slow = detail.ends_with(" low") || detail.find("temperature") != std::string::npos;
  std::string_view name = "crash";
  if (same_name(part, "gpu")) name = is_slow ? "throttle" : "gpu_hang";
  if (same_name(part, "nic") || lower_case(part).ends_with("cable")) name = is_slow ? "link_degrade" : "link_drop";
  for (const FaultKind& kind : fault_kinds()) {
    if (same_name(part, kind.name)) return &kind;
  }
  return &find_by_name(fault_kinds(), name, "fault kind");
}

Event event_of(const nlohmann::json& entry) {
  const nlohmann::json& time = entry.at("event_time");
  const double days = time.is_string() ? parse_number(time.get<std::string>()) : time.get<double>();
  if (days < 0 || days > kMostDays) throw InputError("event_time counts days from the trace's start, up to 3650");
  const nlohmann::json& server = entry.at("node_id");
  return {from_seconds(days * 86400),
          index_of_name(entry.at("event_type").get<std::string>(), name_list("fault_start", "fault_end"),
                        "event_type") == 0,
          server.is_string() ? server.get<std::string>() : server.dump(),
          kind_of(entry.value("fault_type", nlohmann::json()))};
}

std::vector<Event> events_in(const std::string& path) {
  std::vector<Event> events;
  const std::string text = read_file(path, kLargestTrace);
  try {
    const nlohmann::json list =
        nlohmann::json::parse(text, [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
          if (depth > kDeepestTrace) throw InputError("the nesting is too deep");
          return true;
        });
    if (!list.is_array() || list.empty()) throw InputError("expected a JSON list of events");
    for (const nlohmann::json& entry : list) events.push_back(event_of(entry));
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{}, event {}: {}; each event needs node_id, event_time and event_type", path,
                                 events.size(), error.what()));
  }
  std::ranges::stable_sort(events, {}, &Event::at);
  return events;
}

}  // namespace

FailureTrace read_trace(const std::string& path, Duration repair) {
  FailureTrace trace{.path = path};
  std::map<std::string, int> servers;
  std::map<std::string, std::deque<std::size_t>> open;
  for (const Event& event : events_in(path)) {
    trace.length = event.at + 1ns;
    std::deque<std::size_t>& unrepaired = open[event.server];
    if (event.starts) {
      unrepaired.push_back(trace.failures.size());
      trace.failures.push_back({.at = event.at,
                                .kind = event.kind,
                                .rank = servers.try_emplace(event.server, servers.size()).first->second,
                                .repair = repair});
    } else if (!unrepaired.empty()) {
      Failure& failure = trace.failures[unrepaired.front()];
      failure.repair = event.at - failure.at;
      unrepaired.pop_front();
    }
  }
  trace.servers = static_cast<int>(servers.size());
  return trace;
}

}  // namespace faultline
