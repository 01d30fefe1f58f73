#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/runner/suite/suite.hpp"

namespace faultline {

std::string_view verdict_of(const SuiteResult& result);

std::string to_text(const SuiteResult& result, const Colorizer& colorize = {});
std::string to_json(const SuiteResult& result);

/// A test case for each run. It fails on a regression or a failed expectation.
std::string to_junit(const SuiteResult& result);

}  // namespace faultline
