#include "faultline/config/failure_columns.hpp"

#include <algorithm>
#include <span>

#include <fmt/ranges.h>

#include "faultline/core/names.hpp"

namespace faultline {
namespace {

using Names = std::span<const std::string_view>;

constexpr auto kNodeColumns =
    name_list("nodeid", "node", "nodename", "host", "hostname", "server", "machine", "asset", "nodes", "nodelist");
constexpr auto kCauseColumns = name_list("cause", "rootcause", "reason", "class", "category", "component", "desc",
                                         "description", "shortdescription", "summary", "title", "subject",
                                         "faulttype", "fault", "failure", "failuretype", "type", "kind");

// A column of times is named by one of these, with words such as "date" or "at" before or after it.
constexpr auto kStartStems = name_list("event", "start", "started", "begin", "failed", "failure", "created",
                                       "opened", "open", "reported", "detected", "");
constexpr auto kEndStems = name_list("end", "ended", "repaired", "repair", "resolved", "resolution", "closed",
                                     "close", "fixed", "restored", "recovered", "finish", "finished");
constexpr auto kLengthStems = name_list("downtime", "duration", "repair", "repairtime", "outage", "ttr");

/// How people mark the end of a ticket that is still open.
constexpr auto kNoValues = name_list("n/a", "na", "#n/a", "-", "none", "null", "nan", "nat", "open", "unknown");

class EntryReader {
 public:
  EntryReader(const Record& record, std::set<std::string>& used) : record_(record), used_(used) {}

  std::string value(const std::string& column) {
    const auto known = record_.values.find(column);
    if (known == record_.values.end()) return "";
    used_.insert(column);
    return known->second;
  }

  std::string first_of(Names columns) {
    for (const std::string_view column : columns) {
      if (std::string text = value(std::string(column)); !text.empty()) return text;
    }
    return "";
  }

  /// A date and a time of day may have a column each.
  std::string time_of(Names stems) {
    for (const std::string_view view : stems) {
      const std::string stem(view);
      const auto with = [&](const char* word) {
        const std::string text = value(stem + word);
        return text.empty() ? value(word + stem) : text;
      };
      std::string date = with("date");
      std::string time = with("time");
      const bool is_time_of_day = time.find(':') <= 2;
      if (!date.empty() && is_time_of_day) return date.append(" ").append(time);
      if (!time.empty()) return time;
      if (!date.empty()) return date;
      for (const char* word : {"timestamp", "datetime", "at", "on", "utc", "timeutc", "day", ""}) {
        // By themselves, these name what happened and not when.
        if (*word == '\0' && (stem == "event" || stem == "failure" || stem == "repair" || stem == "resolution"))
          continue;
        if (std::string text = value(stem + word); !text.empty()) return text;
      }
    }
    return "";
  }

  std::string length() {
    for (const std::string_view stem : kLengthStems) {
      for (const auto& [word, unit] : {std::pair("days", "d"),
                                       {"hours", "h"},
                                       {"hrs", "h"},
                                       {"h", "h"},
                                       {"minutes", "min"},
                                       {"min", "min"},
                                       {"seconds", "s"},
                                       {"s", "s"}}) {
        if (const std::string text = value(std::string(stem) + word); !text.empty()) return text + unit;
      }
    }
    return "";
  }

  std::string cause() {
    std::vector<std::string> parts;
    for (const std::string_view column : kCauseColumns) {
      std::string part = value(std::string(column));
      // A nested fault_type only repeats its class and description.
      if (column == "faulttype" && record_.values.contains("class")) continue;
      if (!part.empty() && std::ranges::count(parts, part) == 0) parts.push_back(std::move(part));
    }
    return fmt::format("{}", fmt::join(parts, ": "));
  }

 private:
  const Record& record_;
  std::set<std::string>& used_;
};

}  // namespace

FailureEntry entry_of(const Record& record, std::set<std::string>& used) {
  EntryReader reader(record, used);
  FailureEntry entry{
      reader.first_of(kNodeColumns), reader.time_of(kStartStems), reader.time_of(kEndStems), "", reader.cause(),
      reader.value("eventtype")};
  if (std::ranges::count(kNoValues, lower_case(entry.end)) > 0) entry.end.clear();
  if (entry.end.empty()) entry.length = reader.length();
  return entry;
}

}  // namespace faultline
