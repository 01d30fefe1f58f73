#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/runner/plan/plan.hpp"

namespace faultline {

std::string to_text(const PlanResult& result, const Colorizer& colorize = {});
std::string to_json(const PlanResult& result);
std::string to_html(const PlanResult& result);

}  // namespace faultline
