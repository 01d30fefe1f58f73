#pragma once

#include <optional>
#include <string>
#include <vector>

namespace faultline {

/// Reads the times of one file, in which 03/04/2025 means the same everywhere.
class DateReader {
 public:
  /// Throws InputError if the texts do not tell whether the day or the month comes first.
  explicit DateReader(const std::vector<std::string>& texts);

  /// In days. A plain number counts days, unless it is so large that it counts seconds or milliseconds since 1970.
  std::optional<double> days_of(const std::string& text) const;

 private:
  bool is_day_first_ = false;
};

}  // namespace faultline
