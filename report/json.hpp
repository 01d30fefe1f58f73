#pragma once

#include "faultline/experiment/diagnose.hpp"
#include "faultline/experiment/run.hpp"
#include "faultline/experiment/watch.hpp"

namespace faultline {

std::string to_json(const RunResult& result);
std::string to_json(const DiagnoseResult& result);
std::string to_json(const WatchEvent& event);

}  // namespace faultline
