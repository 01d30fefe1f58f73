#pragma once

#include <cuda_runtime_api.h>

#include "faultline/real/gpu/channel_logic.hpp"

namespace faultline::real::gpu {

// All pointers must be mapped into the device. Both kernels end soon after `abort` is set.

/// One block for each program.
cudaError_t launch_channels(const ChannelProgram* programs, int count, const Controls* controls,
                            cudaStream_t stream);

/// Arithmetic for that long by the GPU's clock. One block, so that it fits beside kernels that wait.
cudaError_t launch_compute(std::uint64_t nanoseconds, const Controls* controls, cudaStream_t stream);

}  // namespace faultline::real::gpu
