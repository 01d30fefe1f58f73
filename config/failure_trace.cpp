#include "faultline/config/failure_trace.hpp"

#include <algorithm>
#include <deque>

#include <fmt/format.h>

#include "faultline/config/dates.hpp"
#include "faultline/config/table_file.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

constexpr Bytes kLargestTrace{64 << 20};
constexpr double kMostDays = 3650;

using Columns = std::span<const std::string_view>;
constexpr auto kNodeColumns =
    name_list("nodeid", "node", "nodename", "host", "hostname", "server", "machine", "asset");
constexpr auto kStartColumns =
    name_list("eventtime", "start", "starttime", "started", "startedat", "startdate", "failedat", "timestamp",
              "datetime", "created", "createdat", "opened", "openedat", "date", "time", "day");
constexpr auto kEndColumns = name_list("end", "endtime", "ended", "endedat", "enddate", "repaired", "repairedat",
                                       "resolved", "resolvedat", "resolutiondate", "closed", "closedat");
constexpr auto kCauseColumns =
    name_list("cause", "rootcause", "reason", "class", "category", "component", "desc", "description", "summary",
              "faulttype", "fault", "failure", "failuretype", "type", "kind");

/// Words of a cause, and the kind that they mean. Each word must begin a word of the cause. The first that fits
/// holds.
constexpr std::array<std::pair<std::string_view, std::string_view>, 46> kCauseWords{
    {{"throttl", "throttle"},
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
    if (same_name(cause.substr(0, cause.find(':')), kind.name)) return &kind;
  }
  for (const auto& [wanted, kind] : kCauseWords) {
    if (has_words(words, wanted)) return &find_by_name(fault_kinds(), kind, "fault kind");
  }
  return nullptr;
}

std::string first_in(const Record& record, Columns columns) {
  for (const std::string_view column : columns) {
    if (const auto value = record.values.find(std::string(column)); value != record.values.end())
      return value->second;
  }
  return "";
}

std::string cause_in(const Record& record) {
  std::vector<std::string> parts;
  for (const std::string_view column : kCauseColumns) {
    // A nested fault_type only repeats its class and description.
    if (column == "faulttype" && record.values.contains("class")) continue;
    if (std::string part = first_in(record, {&column, 1}); !part.empty() && std::ranges::count(parts, part) == 0)
      parts.push_back(std::move(part));
  }
  return fmt::format("{}", fmt::join(parts, ": "));
}

std::string start_in(const Record& record) {
  const std::string start = first_in(record, kStartColumns);
  const std::string time = first_in(record, name_list("time"));
  return start == first_in(record, name_list("date")) && !time.empty() && start != time ? start + ' ' + time
                                                                                        : start;
}

struct LoggedEvent {
  double day = 0;
  std::optional<double> end;
  bool starts = true;
  std::string server;
  std::string cause;
};

std::vector<LoggedEvent> events_in(const std::string& path) {
  const std::vector<Record> records = records_in(read_file(path, kLargestTrace), [](const Record& row) {
    return !first_in(row, kNodeColumns).empty() && !first_in(row, kStartColumns).empty();
  });
  if (records.empty())
    throw InputError("it has no failure under a header with a node and a time, such as node,start,end,cause");
  std::vector<std::string> times;
  for (const Record& record : records)
    times.insert(times.end(), {start_in(record), first_in(record, kEndColumns)});
  const DateReader dates(times);

  std::vector<LoggedEvent> events;
  for (const Record& record : records) {
    const auto day_of = [&](const std::string& text) {
      const std::optional<double> day = dates.days_of(text);
      if (!day)
        throw InputError(fmt::format("entry {}: '{}' is no time; write it as 2025-03-31 14:05, or in days",
                                     record.number, text));
      return *day;
    };
    LoggedEvent event{.server = lower_case(first_in(record, kNodeColumns)), .cause = cause_in(record)};
    if (event.server.empty() || start_in(record).empty())
      throw InputError(
          fmt::format("entry {} needs a node and a time, such as node_id and event_time", record.number));
    event.day = day_of(start_in(record));
    if (const std::string end = first_in(record, kEndColumns); !end.empty()) event.end = day_of(end);
    if (event.end && event.end < event.day)
      throw InputError(fmt::format("entry {} ends before it begins", record.number));
    if (const std::string type = first_in(record, name_list("eventtype")); !type.empty())
      event.starts = index_of_name(type, name_list("fault_start", "fault_end"), "event_type") == 0;
    events.push_back(std::move(event));
  }
  std::ranges::stable_sort(events, {}, &LoggedEvent::day);
  return events;
}

}  // namespace

FailureTrace read_trace(const std::string& path, Duration repair, const std::vector<CauseRule>& rules) try {
  const std::vector<LoggedEvent> events = events_in(path);
  // Days may count from the log's own start. Otherwise it begins with its first failure.
  const double origin =
      events.front().day <= std::max(events.back().day - events.front().day, 1.0) / 4 ? 0 : events.front().day;
  const auto time_of = [&](double day) {
    if (day - origin > kMostDays) throw InputError("it spans more than 3650 days; look for a mistyped time");
    return from_seconds((day - origin) * 86400);
  };
  FailureTrace trace{.path = path, .rules = rules};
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
  trace.servers = static_cast<int>(servers.size());
  return trace;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", path, error.what()));
}

}  // namespace faultline
