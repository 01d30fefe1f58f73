#pragma once

#include <optional>
#include <set>
#include <string>

#include "faultline/config/table_file.hpp"

namespace faultline {

/// One record of a failure log, by what its columns mean. What it does not give is empty.
struct FailureEntry {
  std::string node;
  std::string start;
  std::string end;
  std::string length;  ///< with its column's unit, as in "3.5h"
  std::string cause;
  std::string event_type;
};

/// Adds the columns that it has read to `used`.
FailureEntry entry_of(const Record& record, std::set<std::string>& used);

}  // namespace faultline
