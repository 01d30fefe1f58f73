#pragma once

#include "faultline/report/html/page.hpp"
#include "faultline/workloads/trace/causes.hpp"

namespace faultline::html {

/// A bar for each cause, and a heat map of the ranks' work in each step.
Markup causes_of(const trace::Causes& found);

}  // namespace faultline::html
