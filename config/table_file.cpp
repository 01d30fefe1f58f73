#include "faultline/config/table_file.hpp"

#include <algorithm>

#include <boost/algorithm/string/trim.hpp>
#include <boost/spirit/home/x3.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline {
namespace {

constexpr int kDeepestRecord = 16;
constexpr std::size_t kMostLinesOfTitle = 20;

using TableRow = std::pair<std::size_t, std::vector<std::string>>;

std::string key_of_record(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return key;
}

std::vector<TableRow> table_rows(std::string_view text, char separator, std::size_t most) {
  namespace x3 = boost::spirit::x3;
  const auto opening = x3::omit[*x3::lit(' ')] >> '"';
  const auto quoted = opening >> *(~x3::char_('"') | '"' >> x3::char_('"')) >> '"';
  const auto cell = x3::rule<class CsvCell, std::string>() =
      (quoted | !opening) >> *(x3::char_ - separator - x3::eol);
  std::vector<TableRow> rows;
  std::size_t line = 1;
  for (const char* at = text.begin(); at != text.end() && rows.size() < most;) {
    const char* const start = at;
    std::vector<std::string> cells;
    if (!x3::parse(at, text.end(), cell % separator >> (x3::eol | x3::eoi), cells)) {
      if (most < text.size()) break;
      throw InputError(fmt::format("a quotation in line {} is never closed", line));
    }
    rows.emplace_back(line, std::move(cells));
    line += std::max(std::count(start, at, '\n'), std::count(start, at, '\r'));
  }
  return rows;
}

Record record_of(const TableRow& row, const std::vector<std::string>& header) {
  Record record{row.first};
  for (std::size_t i = 0; i < std::min(row.second.size(), header.size()); ++i) {
    if (std::string value = boost::trim_copy(row.second[i]); !value.empty())
      record.values.emplace(key_of_record(header[i]), std::move(value));
  }
  return record;
}

std::vector<Record> records_of_table(std::string_view text, const std::function<bool(const Record&)>& is_header) {
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<TableRow> top = table_rows(text, separator, kMostLinesOfTitle);
    const auto header =
        std::ranges::find_if(top, [&](const TableRow& row) { return is_header(record_of(row, row.second)); });
    if (header == top.end()) continue;
    std::vector<Record> records;
    for (const TableRow& row : table_rows(text, separator, text.size())) {
      if (row.first <= header->first || row.second == header->second) continue;
      if (Record record = record_of(row, header->second); !record.values.empty())
        records.push_back(std::move(record));
    }
    return records;
  }
  return {};
}

/// Returns its values, joined.
std::string add_to_record(const nlohmann::json& value, Record& record) {
  if (!value.is_structured())
    return value.is_string() ? boost::trim_copy(value.get<std::string>()) : (value.is_null() ? "" : value.dump());
  std::string all;
  for (const auto& entry : value.items()) {
    const std::string text = add_to_record(entry.value(), record);
    if (text.empty()) continue;
    record.values.emplace(key_of_record(entry.key()), text);
    all += (all.empty() ? "" : ", ") + text;
  }
  return all;
}

std::vector<Record> records_of_json(std::string_view text) {
  const auto parse = [](std::string_view part, bool may_throw) {
    const auto shallow = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
      if (depth > kDeepestRecord) throw InputError("the nesting is too deep");
      return true;
    };
    return nlohmann::json::parse(part, shallow, may_throw);
  };
  nlohmann::json list = parse(text, text[text.find_first_of("[{")] == '[');
  if (list.is_discarded()) {
    list = nlohmann::json::array();
    for (std::string_view left = text; !left.empty();) {
      const std::string_view line = left.substr(0, left.find('\n'));
      left.remove_prefix(std::min(line.size() + 1, left.size()));
      if (line.find_first_not_of(" \t\r") != std::string_view::npos) list.push_back(parse(line, true));
    }
  } else if (list.is_object()) {
    // A ticket system wraps its list, as in {"total": 2, "issues": [...]}.
    const auto inner = std::find_if(list.begin(), list.end(), [](const nlohmann::json& each) {
      return each.is_array() && !each.empty() && each.front().is_object();
    });
    list = inner != list.end() ? nlohmann::json(*inner) : nlohmann::json::array({list});
  }
  std::vector<Record> records;
  for (const nlohmann::json& entry : list) add_to_record(entry, records.emplace_back(Record{records.size() + 1}));
  return records;
}

}  // namespace

std::vector<Record> records_in(std::string_view text, const std::function<bool(const Record&)>& is_header) try {
  if (text.find('\0') != std::string_view::npos) throw InputError("it is not UTF-8 text; save it as CSV in UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text[first] == '[' || text[first] == '{' ? records_of_json(text) : records_of_table(text, is_header);
} catch (const nlohmann::json::exception& error) {
  throw InputError(error.what());
}

}  // namespace faultline
