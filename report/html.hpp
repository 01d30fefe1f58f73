#pragma once

#include "faultline/runner/diagnose/diagnose.hpp"
#include "faultline/runner/run/run.hpp"
#include "faultline/runner/study/study.hpp"
#include "faultline/runner/suite/suite.hpp"

namespace faultline {

// Each is one page that needs no other file and no network. The first two need the result's timeline.
std::string to_html(const RunResult& result);
std::string to_html(const DiagnoseResult& result);
std::string to_html(const SuiteResult& result);
std::string to_html(const StudyResult& result);

}  // namespace faultline
