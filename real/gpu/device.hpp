#pragma once

#include "faultline/core/error.hpp"
#include "faultline/real/gpu/kernels.hpp"
#include "faultline/real/worker/engine.hpp"

namespace faultline::real::gpu {

EngineFactory cuda_factory(const Job& job);
EngineFactory nccl_factory(const Job& job);

/// Throws BackendError.
void check(cudaError_t status, const char* what);
int device_count();

// Memory is taken before any kernel spins, as allocating waits for running kernels. It goes with the process.

/// Pinned, and mapped into every GPU at the same address.
template <class T>
std::span<T> pinned(std::size_t count) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, std::max<std::size_t>(count, 1) * sizeof(T),
                      cudaHostAllocMapped | cudaHostAllocPortable),
        "pin memory");
  std::uninitialized_value_construct_n(static_cast<T*>(memory), count);
  return {static_cast<T*>(memory), count};
}

/// A communicator's stream, and the buffers of the up to two parts of its calls.
class CallStream {
 public:
  CallStream(RankContext& context, int communicator);

  cudaStream_t stream() const { return stream_; }
  unsigned char* buffer(std::size_t part) const { return on_device_[part]; }

  void upload(const Launch& launch);

  /// Once the stream is idle, brings the results back and checks them.
  void download_and_finish(Launch launch);

 private:
  RankContext& context_;
  cudaStream_t stream_ = nullptr;
  std::array<unsigned char*, 2> on_device_{};
  std::array<std::span<std::byte>, 2> on_host_;
};

/// What the cuda and nccl engines share: the rank's GPU, and compute on it.
class DeviceEngine : public Engine {
 public:
  explicit DeviceEngine(RankContext& context);
  DeviceEngine(const DeviceEngine&) = delete;
  DeviceEngine& operator=(const DeviceEngine&) = delete;
  ~DeviceEngine() override { controls_->abort.store(1); }

  void compute(Duration time, std::function<void()> done) override;

 protected:
  RankContext& context() const { return context_; }
  Controls& controls() const { return *controls_; }

 private:
  RankContext& context_;
  Controls* controls_ = nullptr;
  cudaStream_t compute_stream_ = nullptr;
};

/// Polls from the loop, which a wait for the GPU would keep from sending heartbeats.
void when(RankContext& context, std::function<bool()> is_true, std::function<void()> done);

}  // namespace faultline::real::gpu
