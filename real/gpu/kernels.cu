// Tests run the kernels' decisions, which are in channel_logic.hpp, on a CPU.
#include "faultline/real/gpu/kernels.hpp"

namespace faultline::real::gpu {
namespace {

constexpr unsigned kThreads = 512;

__device__ float compute_sink;

__device__ std::uint64_t gpu_time() {
  std::uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

__global__ void run_channels(const ChannelProgram* programs, const Controls* controls) {
  __shared__ alignas(Work) unsigned char storage[sizeof(Work)];
  Work& work = *reinterpret_cast<Work*>(storage);
  ChannelWalker walker(programs[blockIdx.x], *controls, gpu_time());
  while (true) {
    if (threadIdx.x == 0) {
      while ((work = walker.next(gpu_time())).kind == Work::kIdle) __nanosleep(500);
    }
    __syncthreads();
    if (work.kind == Work::kFinished) return;
    copy_share(work, threadIdx.x, blockDim.x);
    __threadfence_system();
    __syncthreads();
  }
}

__global__ void compute(std::uint64_t nanoseconds, const Controls* controls) {
  const std::uint64_t end = gpu_time() + nanoseconds;
  float x = static_cast<float>(threadIdx.x);
  while (gpu_time() < end && controls->abort.load() == 0) {
    for (int i = 0; i < 1024; ++i) x = fmaf(x, 0.999F, 1.0F);
  }
  if (threadIdx.x == 0) compute_sink = x;
}

}  // namespace

cudaError_t launch_channels(const ChannelProgram* programs, int count, const Controls* controls,
                            cudaStream_t stream) {
  run_channels<<<count, kThreads, 0, stream>>>(programs, controls);
  return cudaGetLastError();
}

cudaError_t launch_compute(std::uint64_t nanoseconds, const Controls* controls, cudaStream_t stream) {
  compute<<<1, 32, 0, stream>>>(nanoseconds, controls);
  return cudaGetLastError();
}

}  // namespace faultline::real::gpu
