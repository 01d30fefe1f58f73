#pragma once

#include <optional>
#include <string_view>

#include "faultline/support/json_value.hpp"

namespace faultline {

/// What a config.json of that `model_type` means by the keys that it leaves out, and whether its feed-forward is
/// `gated`, which no key says. None for a family that is not known.
std::optional<Json> defaults_of_family(std::string_view model_type);

}  // namespace faultline
