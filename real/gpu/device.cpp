#include "faultline/real/gpu/device.hpp"

#include "faultline/real/gpu/module.hpp"

namespace faultline::real::gpu {
namespace {

constexpr Duration kPollInterval = 50us;

cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return stream;
}

bool is_idle(cudaStream_t stream) {
  const cudaError_t status = cudaStreamQuery(stream);
  if (status != cudaErrorNotReady) check(status, "run a kernel");
  return status == cudaSuccess;
}

}  // namespace

void check(cudaError_t status, const char* what) {
  if (status != cudaSuccess)
    throw BackendError(std::string("CUDA could not ") + what + ": " + cudaGetErrorString(status));
}

int device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

void when(RankContext& context, std::function<bool()> is_true, std::function<void()> done) {
  context.at(context.now() + kPollInterval,
             [&context, is_true = std::move(is_true), done = std::move(done)]() mutable {
               if (is_true()) return done();
               when(context, std::move(is_true), std::move(done));
             });
}

CallStream::CallStream(RankContext& context, int communicator) : context_(context), stream_(make_stream()) {
  const std::size_t size = largest_buffer(context.job, context.rank, communicator);
  for (std::size_t part = 0; part < on_device_.size(); ++part) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size), "allocate a buffer");
    on_device_[part] = static_cast<unsigned char*>(memory);
    on_host_[part] = pinned<std::byte>(size);
  }
}

void CallStream::upload(const Launch& launch) {
  for (std::size_t i = 0; i < launch.parts.size(); ++i) {
    launch.parts[i].prepare(on_host_[i]);
    check(cudaMemcpyAsync(on_device_[i], on_host_[i].data(), launch.parts[i].payload.buffer_size(),
                          cudaMemcpyHostToDevice, stream_),
          "upload");
  }
}

void CallStream::download_and_finish(Launch launch) {
  // Not before the kernel has ended: a copy queued behind one that waits could hold up other streams' copies.
  const auto stream_is_idle = [this] { return is_idle(stream_); };
  when(context_, stream_is_idle, [this, stream_is_idle, launch = std::move(launch)] {
    for (std::size_t i = 0; i < launch.parts.size(); ++i) {
      check(cudaMemcpyAsync(on_host_[i].data(), on_device_[i], launch.parts[i].payload.buffer_size(),
                            cudaMemcpyDeviceToHost, stream_),
            "download");
    }
    when(context_, stream_is_idle, [this, launch] {
      bool right = true;
      for (std::size_t i = 0; i < launch.parts.size(); ++i)
        right = launch.parts[i].payload.is_right(on_host_[i]) && right;
      launch.done(right);
    });
  });
}

DeviceEngine::DeviceEngine(RankContext& context) : context_(context) {
  check(cudaSetDevice(context.rank % std::max(device_count(), 1)), "choose a GPU");
  controls_ = pinned<Controls>(1).data();
  compute_stream_ = make_stream();
}

void DeviceEngine::compute(Duration time, std::function<void()> done) {
  check(launch_compute(time.count(), controls_, compute_stream_), "launch compute");
  when(
      context_, [this] { return is_idle(compute_stream_); }, std::move(done));
}

}  // namespace faultline::real::gpu

extern "C" const faultline::real::GpuModule* faultline_gpu_module() {
  namespace gpu = faultline::real::gpu;
#ifdef FAULTLINE_WITH_NCCL
  static const faultline::real::GpuModule kModule{gpu::device_count, gpu::cuda_factory, gpu::nccl_factory};
#else
  static const faultline::real::GpuModule kModule{gpu::device_count, gpu::cuda_factory, nullptr};
#endif
  return &kModule;
}
