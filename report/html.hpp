#pragma once

#include "faultline/experiment/diagnose.hpp"
#include "faultline/experiment/run.hpp"
#include "faultline/experiment/study/study.hpp"
#include "faultline/experiment/suite/suite.hpp"

namespace faultline {

// Each is one page that needs no other file and no network. The first two need the result's chronicle.
std::string to_html(const RunResult& result);
std::string to_html(const DiagnoseResult& result);
std::string to_html(const SuiteResult& result);
std::string to_html(const StudyResult& result);

/// What `watch` shows until a job has called.
std::string page_without_job();

}  // namespace faultline
