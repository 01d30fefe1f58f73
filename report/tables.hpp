#pragma once

#include <string>
#include <vector>

namespace faultline {

using Cells = std::vector<std::string>;

/// As columns for a terminal. The first few are flush left, and the others flush right.
std::string aligned(const std::vector<Cells>& lines, std::size_t left_columns);

/// Quoted if need be, and never a formula to a spreadsheet.
std::string csv_cell(std::string_view plain);

}  // namespace faultline
