#pragma once

#include "faultline/core/job/program.hpp"
#include "faultline/workloads/roles.hpp"

namespace faultline {

/// The communicator on which a tensor-parallel group reshards, beside its all-reduces.
constexpr int kReshardingSlot = second_slot_of(slot_of(Group::kTp));

/// A role's program in a stage whose tensor-parallel groups have unequal degrees. Fewer ranks compute more each,
/// and synchronise larger shards. A larger group moves its gradients onto as many ranks as the smallest has, while
/// the backward pass goes on, and moves the results back.
Program with_nonuniform_tp(const Program& program, const Role& role, int full_degree);

}  // namespace faultline
