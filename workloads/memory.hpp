#pragma once

#include "faultline/workloads/transformer.hpp"

namespace faultline {

/// The GPU memory that a rank takes at its peak, in bytes.
struct MemoryNeed {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;
  double slack = 0;    ///< that PyTorch's allocator holds beyond the tensors
  double runtime = 0;  ///< outside of that allocator: CUDA's context, and NCCL's buffers

  /// What `torch.cuda.max_memory_reserved` gives, so without the runtime's.
  double total() const { return weights + gradients + optimizer + activations + slack; }
};

MemoryNeed memory_need(const Stage& stage);

}  // namespace faultline
