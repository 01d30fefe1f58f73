#pragma once

#include "faultline/config/scenario.hpp"

namespace faultline {

/// For a reader who has not seen the file: the model, its batch, the GPUs, the software and the layout.
std::string summary_of_job(const Scenario& scenario);

}  // namespace faultline
