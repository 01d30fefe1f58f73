#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "faultline/core/comm/placement.hpp"
#include "faultline/core/comm/schedule.hpp"
#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// All-reduce, all-gather or reduce-scatter, in place. Member m owns part m of the buffer.
std::unique_ptr<Schedule> ring_schedule(const Placement& placement, int channels, const Signature& signature);

/// All-reduce in place, on a double binary tree of NVLink domains. Channels alternate between the two trees.
std::unique_ptr<Schedule> tree_schedule(const Placement& placement, int channels, const Signature& signature);

/// Member 0's buffer to everybody, pipelined along the rings.
std::unique_ptr<Schedule> broadcast_schedule(const Placement& placement, int channels, const Signature& signature);

/// Part j of member i's input becomes part i of member j's output. The size is rounded up to equal parts.
std::unique_ptr<Schedule> all_to_all_schedule(int members, const Signature& signature);

/// The input of member 0 to the output of member 1.
std::unique_ptr<Schedule> send_schedule(int channels, const Signature& signature);

/// Into how many chunks to cut `size` for a pipeline of `depth` hops. More chunks fill the pipeline sooner but
/// each pays a latency; the sum of both is least at this square root.
inline int pipeline_chunks(Bytes size, int depth) {
  constexpr double kBytesPerLatency = 128 * 1024;
  constexpr double kMostChunks = 4096;
  const double best = std::sqrt(static_cast<double>(size.count) * std::max(depth - 1, 0) / kBytesPerLatency);
  return static_cast<int>(std::clamp(best, 1.0, kMostChunks));
}

}  // namespace faultline
