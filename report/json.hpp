#pragma once

#include "faultline/runner/diagnose/diagnose.hpp"
#include "faultline/runner/run/live/diagnosis_event.hpp"
#include "faultline/runner/run/run.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

std::string to_json(const RunResult& result);
std::string to_json(const DiagnoseResult& result);
Json json_of_event(const DiagnosisEvent& event);

}  // namespace faultline
