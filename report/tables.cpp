#include "faultline/report/tables.hpp"

#include <iomanip>
#include <sstream>

#include <fmt/core.h>

#include "faultline/report/printable.hpp"

namespace faultline {

std::string aligned(const std::vector<Cells>& lines, std::size_t left_columns) {
  std::vector<std::size_t> widths(lines.front().size());
  for (const Cells& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const Cells& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i)
      text += i < left_columns ? fmt::format("{:<{}}  ", line[i], widths[i])
                               : fmt::format("{:>{}}  ", line[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string csv_cell(std::string_view plain) {
  std::string text = printable(plain);
  const std::size_t start = text.find_first_not_of(' ');
  if (start != std::string::npos && std::string_view("=+-@").find(text[start]) != std::string::npos)
    text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

}  // namespace faultline
