#include "faultline/config/failure_trace.hpp"

#include <algorithm>
#include <deque>

#include <fmt/format.h>

#include "faultline/config/dates.hpp"
#include "faultline/config/failure_columns.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

constexpr Bytes kLargestTrace{64 << 20};
constexpr double kMostDays = 3650;

/// Words of a cause, and the kind that they mean. Each word must begin a word of the cause. The first that fits
/// holds.
constexpr std::array<std::pair<std::string_view, std::string_view>, 52> kCauseWords{
    {{"throttl", "throttle"},
     {"not responding", "crash"},
     {"kill task", "stall"},
     {"shutdown", "crash"},
     {"power cable", "crash"},
     {"pcie width", "pcie_degrade"},
     {"pcie degrad", "pcie_degrade"},
     {"thermal", "throttle"},
     {"temperature", "throttle"},
     {"overheat", "throttle"},
     {"straggl", "throttle"},
     {"gpu low", "throttle"},
     {"gpu slow", "throttle"},
     {"flap", "link_flap"},
     {"nic low", "link_degrade"},
     {"link slow", "link_degrade"},
     {"link degrad", "link_degrade"},
     {"network slow", "link_degrade"},
     {"cable low", "link_degrade"},
     {"congest", "congestion"},
     {"gpu", "gpu_hang"},
     {"xid", "gpu_hang"},
     {"hbm", "gpu_hang"},
     {"nvlink", "gpu_hang"},
     {"software", "stall"},
     {"bug", "stall"},
     {"deadlock", "stall"},
     {"hang", "stall"},
     {"nccl timeout", "stall"},
     {"nic", "link_drop"},
     {"cable", "link_drop"},
     {"link", "link_drop"},
     {"network", "link_drop"},
     {"switch", "link_drop"},
     {"infiniband", "link_drop"},
     {"optic", "link_drop"},
     {"transceiver", "link_drop"},
     {"power", "crash"},
     {"psu", "crash"},
     {"fan", "crash"},
     {"cpu", "crash"},
     {"dimm", "crash"},
     {"memory", "crash"},
     {"motherboard", "crash"},
     {"disk", "crash"},
     {"panic", "crash"},
     {"reboot", "crash"},
     {"crash", "crash"},
     {"maintenance", "crash"},
     {"ecc", "gpu_hang"},
     {"down", "crash"},
     {"offline", "crash"}}};

/// Each with a space before it.
std::string words_of(std::string_view text) {
  std::string words = ' ' + lower_case(text);
  std::ranges::replace_if(
      words, [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0; }, ' ');
  return words;
}

bool has_words(const std::string& cause, std::string_view wanted) {
  const std::string words = words_of(wanted);
  for (std::size_t at = 0; at < words.size();) {
    const std::size_t end = std::min(words.find(' ', at + 1), words.size());
    if (cause.find(words.substr(at, end - at)) == std::string::npos) return false;
    at = end;
  }
  return true;
}

/// Null if nothing fits.
const FaultKind* kind_of_cause(const std::string& cause, const std::vector<CauseRule>& rules) {
  const std::string words = words_of(cause);
  for (const CauseRule& rule : rules) {
    if (has_words(words, rule.words)) return rule.kind;
  }
  for (const FaultKind& kind : fault_kinds()) {
    if (same_name(cause.substr(0, cause.find(':')), kind.name) && can_be_studied(kind)) return &kind;
  }
  for (const auto& [wanted, kind] : kCauseWords) {
    if (has_words(words, wanted)) return &find_by_name(fault_kinds(), kind, "fault kind");
  }
  return nullptr;
}

struct LoggedEvent {
  std::size_t number = 0;
  double day = 0;
  std::optional<double> end;
  bool starts = true;
  std::string server;
  std::string cause;
};

LoggedEvent event_of(const FailureEntry& entry, const DateReader& dates) {
  const auto day_of = [&](const std::string& text) {
    const std::optional<double> day = dates.days_of(text);
    if (!day) throw InputError(fmt::format("'{}' is no time; write it as 2025-03-31 14:05, or in days", text));
    return *day;
  };
  if (entry.node.empty() || entry.start.empty())
    throw InputError("it needs a node and a time, such as node_id and event_time");
  if (entry.node.find('[') != std::string::npos)
    throw InputError(fmt::format("'{}' is a list of nodes; give each a row of its own", entry.node));
  LoggedEvent event{.day = day_of(entry.start), .server = lower_case(entry.node), .cause = entry.cause};
  if (!entry.end.empty()) event.end = day_of(entry.end);
  if (std::string length = entry.length; !length.empty()) {
    std::ranges::replace(length, ',', '.');
    event.end = event.day + ratio(parse_duration(length), 24h);
  }
  if (event.end && event.end < event.day) throw InputError("it ends before it begins");
  if (!entry.event_type.empty())
    event.starts = index_of_name(entry.event_type, name_list("fault_start", "fault_end"), "event_type") == 0;
  return event;
}

/// Exports that overlap repeat a row, and Slurm starts a new one whenever a failed node changes its state. So a
/// row with the node and cause of another is part of it, if it starts with it or before it has ended.
std::vector<LoggedEvent> without_repeats(std::vector<LoggedEvent> events) {
  std::ranges::stable_sort(events, {}, &LoggedEvent::day);
  std::vector<LoggedEvent> kept;
  std::map<std::tuple<std::string, bool, std::string>, std::size_t> latest;
  for (const LoggedEvent& event : events) {
    const auto [last, is_first] = latest.try_emplace({event.server, event.starts, event.cause}, kept.size());
    if (is_first || event.day > kept[last->second].end.value_or(kept[last->second].day)) {
      last->second = kept.size();
      kept.push_back(event);
    } else {
      kept[last->second].end = std::max(kept[last->second].end, event.end);
    }
  }
  return kept;
}

std::vector<LoggedEvent> events_in(const std::string& path, std::set<std::string>& unused_columns) {
  const std::vector<Record> records = records_in(read_file(path, kLargestTrace), [](const Record& row) {
    std::set<std::string> ignored;
    const FailureEntry header = entry_of(row, ignored);
    return !header.node.empty() && !header.start.empty();
  });
  std::set<std::string> used;
  std::vector<std::pair<std::size_t, FailureEntry>> entries;
  std::vector<std::string> times;
  for (const Record& record : records) {
    const auto is_total = [](const auto& cell) { return same_name(cell.second, "total"); };
    if (record.number == records.back().number && std::ranges::any_of(record.values, is_total)) continue;
    const FailureEntry entry = entry_of(record, used);
    // Slurm lists the events of the cluster itself among those of its nodes.
    if (entry.node.empty() && entry.cause.starts_with("Cluster ")) continue;
    entries.emplace_back(record.number, entry);
    times.insert(times.end(), {entry.start, entry.end});
    for (const auto& [column, value] : record.values) unused_columns.insert(column);
  }
  if (entries.empty())
    throw InputError("it has no failure under a header with a node and a time, such as node,start,end,cause");
  for (const std::string& column : used) unused_columns.erase(column);

  const DateReader dates(times);
  std::vector<LoggedEvent> events;
  for (const auto& [number, entry] : entries) {
    try {
      events.emplace_back(event_of(entry, dates)).number = number;
    } catch (const InputError& error) {
      throw InputError(fmt::format("entry {}: {}", number, error.what()));
    }
  }
  return without_repeats(std::move(events));
}

/// The entry that one long gap sets apart from all others, as a mistyped year does.
std::optional<std::size_t> stray_entry(const std::vector<LoggedEvent>& events) {
  constexpr std::size_t kFewestToTell = 10;
  if (events.size() < kFewestToTell) return std::nullopt;
  const double half = (events.back().day - events.front().day) / 2;
  if (events[1].day - events.front().day > half) return events.front().number;
  if (events.back().day - events[events.size() - 2].day > half) return events.back().number;
  return std::nullopt;
}

}  // namespace

FailureTrace read_trace(const std::string& path, Duration repair, const std::vector<CauseRule>& rules) try {
  FailureTrace trace{.path = path, .rules = rules};
  const std::vector<LoggedEvent> events = events_in(path, trace.unused_columns);
  trace.stray_entry = stray_entry(events);
  // Days may count from the log's own start. Otherwise it begins with its first failure.
  const double origin =
      events.front().day <= std::max(events.back().day - events.front().day, 1.0) / 4 ? 0 : events.front().day;
  const auto time_of = [&](double day) {
    if (day - origin > kMostDays)
      throw InputError(
          fmt::format("it spans more than 3650 days, from entry {} to entry {}; look for a mistyped time",
                      events.front().number, events.back().number));
    return from_seconds((day - origin) * 86400);
  };
  std::map<std::string, int> servers;
  std::map<std::string, std::deque<std::size_t>> open;
  for (const LoggedEvent& event : events) {
    const Duration at = time_of(event.day);
    trace.length = std::max(trace.length, time_of(event.end.value_or(event.day)) + 1ns);
    std::deque<std::size_t>& unrepaired = open[event.server];
    if (event.starts) {
      const auto [known, is_new] = trace.causes.try_emplace(event.cause);
      if (is_new) known->second.kind = kind_of_cause(event.cause, rules);
      ++known->second.failures;
      if (!event.end) unrepaired.push_back(trace.failures.size());
      trace.failures.push_back({.at = at,
                                .kind = known->second.kind != nullptr
                                            ? known->second.kind
                                            : &find_by_name(fault_kinds(), "crash", "fault kind"),
                                .rank = servers.try_emplace(event.server, servers.size()).first->second,
                                .repair = event.end ? time_of(*event.end) - at : repair});
    } else if (!unrepaired.empty()) {
      Failure& failure = trace.failures[unrepaired.front()];
      failure.repair = at - failure.at;
      unrepaired.pop_front();
    }
  }
  for (const auto& [server, unrepaired] : open) trace.without_end += unrepaired.size();
  trace.servers = static_cast<int>(servers.size());
  return trace;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", path, error.what()));
}

}  // namespace faultline
