#pragma once

#include "faultline/experiment/diagnose.hpp"
#include "faultline/experiment/live/diagnosis_event.hpp"
#include "faultline/experiment/run.hpp"

namespace faultline {

std::string to_json(const RunResult& result);
std::string to_json(const DiagnoseResult& result);
std::string to_json(const DiagnosisEvent& event);

}  // namespace faultline
