#pragma once

#include "faultline/core/names.hpp"

namespace faultline::sim {

/// `step` sends every message through SimGrid. `flow` is the engine, which prices whole ops.
enum class Fidelity { kFlow, kStep };
constexpr auto names_of(Fidelity) { return name_list("flow", "step"); }

}  // namespace faultline::sim
