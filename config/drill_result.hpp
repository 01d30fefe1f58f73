#pragma once

#include "faultline/recovery/settings.hpp"

namespace faultline {

/// Takes the times to notice, to restart and to reconfigure from a drill's result.json, or from the folder that
/// holds it. Throws InputError.
void adopt_drill(const std::string& path, RecoverySettings& settings);

}  // namespace faultline
