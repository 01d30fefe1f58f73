#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace faultline {

/// One row or object. Keys have only their letters and digits, in lower case, and empty values are left out. A
/// nested object's values are also joined under its own key.
struct Record {
  std::size_t number = 0;  ///< of its line in a table, or its place in JSON, from 1
  std::map<std::string, std::string> values;
};

/// Of CSV with commas, semicolons or tabs, of JSON, or of JSON Lines. A table's header is its first row that
/// `is_header` accepts. Throws InputError.
std::vector<Record> records_in(std::string_view text, const std::function<bool(const Record&)>& is_header);

}  // namespace faultline
