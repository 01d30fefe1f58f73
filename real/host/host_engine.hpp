#pragma once

#include "faultline/real/worker/engine.hpp"

namespace faultline::real {

/// Real buffers over TCP. Compute waits for a deadline, as a CPU waits for its GPU.
std::unique_ptr<Engine> make_host_engine(RankContext& context);

}  // namespace faultline::real
