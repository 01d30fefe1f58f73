#pragma once

#include "faultline/real/gpu/channel_logic.hpp"
#include "faultline/real/worker/engine.hpp"

namespace faultline::real::gpu {

/// One member's actions on one channel of a part whose buffer is at `buffer`. `place` gives each its mailbox, its
/// lane and its rate.
std::vector<Action> actions_of(const Part& part, int channel, unsigned char* buffer,
                               const std::function<void(const Connection&, Action&)>& place);

LaneCounters read_frame(const LaneFrame& frame);

}  // namespace faultline::real::gpu
