#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/report/tables.hpp"
#include "faultline/runner/study/study.hpp"

namespace faultline {

/// A swept value as it was typed.
std::string plain_text(const Json& value);

// Both need a row. The table's first line has the titles.
std::vector<Cells> main_table(const std::vector<Json>& rows);
std::string describe_best(const std::vector<Json>& rows);

std::string to_text(const StudyResult& result, const Colorizer& colorize = {});
std::string to_json(const StudyResult& result);

/// A line for each point. No cell begins as a spreadsheet's formula does.
std::string to_csv(const StudyResult& result);

}  // namespace faultline
