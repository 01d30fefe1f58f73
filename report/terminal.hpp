#pragma once

#include "faultline/report/colorizer.hpp"
#include "faultline/runner/diagnose/diagnose.hpp"
#include "faultline/runner/run/live/diagnosis_event.hpp"
#include "faultline/runner/run/run.hpp"

namespace faultline {

std::string to_text(const RunResult& result, const Colorizer& colorize = {});
std::string to_text(const DiagnoseResult& result, const Colorizer& colorize = {});
std::string to_text(const DiagnosisEvent& event);

}  // namespace faultline
