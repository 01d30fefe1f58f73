#pragma once

#include "faultline/workloads/transformer.hpp"

namespace faultline {

/// The GPU memory that a rank's tensors take at their peak, in bytes. CUDA's own memory and fragmentation come on
/// top.
struct MemoryNeed {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;

  double total() const { return weights + gradients + optimizer + activations; }
};

MemoryNeed memory_need(const Stage& stage);

}  // namespace faultline
