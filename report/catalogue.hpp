#pragma once

#include "faultline/runner/run/catalogue.hpp"

namespace faultline {

std::string to_text(const std::vector<Topic>& topics);
std::string to_json(const std::vector<Topic>& topics);

}  // namespace faultline
