#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/runner/drill/drill.hpp"

namespace faultline {

std::string to_text(const DrillResult& result, const Colorizer& colorize);
std::string to_json(const DrillResult& result);
std::string to_junit(const DrillResult& result);
std::string to_html(const DrillResult& result);

// What the terminal and the page both say.

inline constexpr auto kScorecardTitles =
    name_list("Case", "Result", "Survived", "Noticed in", "Trained again in", "Steps lost", "Same weights");

/// One for each of those titles.
std::vector<std::string> cells_of(const CaseScore& score);
Severity severity_of(const CaseScore& score);
std::string summary_line(const DrillResult& result);
std::pair<Severity, std::string> verdict_of(const DrillResult& result);

}  // namespace faultline
