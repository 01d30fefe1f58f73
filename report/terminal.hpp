#pragma once

#include "faultline/experiment/diagnose.hpp"
#include "faultline/experiment/live/diagnosis_event.hpp"
#include "faultline/experiment/run.hpp"
#include "faultline/report/ink.hpp"

namespace faultline {

std::string to_text(const RunResult& result, const Ink& ink = {});
std::string to_text(const DiagnoseResult& result, const Ink& ink = {});
std::string to_text(const DiagnosisEvent& event);

}  // namespace faultline
