#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/runner/diagnose.hpp"
#include "faultline/runner/live/diagnosis_event.hpp"
#include "faultline/runner/run.hpp"

namespace faultline {

std::string to_text(const RunResult& result, const Colorizer& colorize = {});
std::string to_text(const DiagnoseResult& result, const Colorizer& colorize = {});
std::string to_text(const DiagnosisEvent& event);

}  // namespace faultline
