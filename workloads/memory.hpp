#pragma once

#include "faultline/workloads/transformer.hpp"

namespace faultline {

/// The least GPU memory that a rank needs at its peak, in bytes. Workspace and fragmentation come on top.
struct MemoryNeed {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;

  double total() const { return weights + gradients + optimizer + activations; }
};

MemoryNeed memory_need(const Stage& stage);

}  // namespace faultline
