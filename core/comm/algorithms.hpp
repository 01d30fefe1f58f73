#pragma once

#include <algorithm>
#include <memory>

#include "faultline/core/comm/placement.hpp"
#include "faultline/core/comm/schedule.hpp"
#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// All-reduce, all-gather or reduce-scatter, in place. Member m owns part m of the buffer.
std::unique_ptr<Schedule> ring_schedule(const Placement& placement, int channels, const Signature& signature);

/// How the members of one NVLink domain hang on the one that faces the network.
enum class Branching { kChain, kStar };

/// All-reduce in place, on a double binary tree of NVLink domains. Channels alternate between the two trees. A
/// star stands for the NVLink switch, which reduces towards its centre and multicasts from it.
std::unique_ptr<Schedule> tree_schedule(const Placement& placement, Branching branching, int channels, int chunks,
                                        const Signature& signature);

/// A ring's ops through one NVLink switch: all send each owner its part, and each owner answers all.
std::unique_ptr<Schedule> nvls_schedule(int members, const Signature& signature);

/// All-gather or reduce-scatter in place, in a logarithmic number of rounds: NCCL's parallel aggregated trees.
std::unique_ptr<Schedule> pat_schedule(int members, const Signature& signature);

/// The same ops as a ring's, among two vendors: `first` has the members before those of `second`.
std::unique_ptr<Schedule> hierarchical_schedule(const Placement& first, const Placement& second, int channels,
                                                const Signature& signature, bool moves_data);

/// Member 0's buffer to everybody, pipelined along the rings.
std::unique_ptr<Schedule> broadcast_schedule(const Placement& placement, int channels, int chunks,
                                             const Signature& signature);

/// Part j of member i's input becomes part i of member j's output. The size is rounded up to equal parts.
std::unique_ptr<Schedule> all_to_all_schedule(DataType type, const std::vector<Bytes>& sizes_by_member);

/// The input of member 0 to the output of member 1.
std::unique_ptr<Schedule> send_schedule(int channels, const Signature& signature);

}  // namespace faultline
