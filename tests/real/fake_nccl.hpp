#pragma once

#include <array>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/real/plugin/nccl_abi.hpp"

namespace faultline {

/// One communicator's calls into a profiler plugin, in the order that NCCL 2.28.9's profiler.cc and net.cc make
/// them.
template <class Profiler, class Descriptor>
class FakeNccl {
 public:
  static constexpr int kChannels = 2;

  /// For each of its sends, and each receive: a start, three states and a stop; and a retry of one send state.
  static constexpr int kCallbacksInACollective = 2 + kChannels * (2 + 2 * 2 + 11);

  FakeNccl(const char* library, std::uint64_t hash, const char* name, int size, int member)
      : size_(size), member_(member) {
    constexpr bool kIsV5 = std::is_same_v<Descriptor, plugin::abi::DescriptorV5>;
    profiler_ = static_cast<const Profiler*>(
        dlsym(dlopen(library, RTLD_NOW), kIsV5 ? "ncclProfiler_v5" : "ncclProfiler_v4"));
    ensure(profiler_ != nullptr, "the plugin exports this version");
    int mask = 0;
    if constexpr (kIsV5) {
      profiler_->init(&context_, hash, &mask, name, size, size, member, nullptr);
    } else {
      profiler_->init(&context_, &mask, name, hash, size, size, member, nullptr);
    }
    ensure((mask & plugin::abi::kKernelChannel) != 0, "the plugin asks for kernel events");
  }

  /// On the caller's thread. The event stops at once, as it is only enqueued.
  void* enqueue(const char* function, std::size_t count) {
    void* op = start(
        plugin::abi::kCollective, nullptr,
        {.collective = {.function = function, .count = count, .datatype = "ncclFloat32", .channels = kChannels}});
    profiler_->stop_event(op);
    return op;
  }

  /// On the proxy thread. Unless it `finishes`, the kernel starts and its sends wait for their peer for ever.
  void run(void* op, bool finishes) {
    for (std::uint8_t channel = 0; channel < kChannels; ++channel) {
      void* kernel = start(plugin::abi::kKernelChannel, op, {});
      void* sending =
          start(plugin::abi::kProxyOp, op, {.proxy_op = {pid_, channel, (member_ + 1) % size_, 1, 0, 1}});
      void* receiving =
          start(plugin::abi::kProxyOp, op, {.proxy_op = {pid_, channel, (member_ + size_ - 1) % size_, 1, 0, 0}});
      void* send = start(plugin::abi::kProxyStep, sending, {});
      void* receive = start(plugin::abi::kProxyStep, receiving, {});
      record(receive, {plugin::abi::kReceiveWait});
      record(send, {plugin::abi::kSendGpuWait, plugin::abi::kSendPeerWait, plugin::abi::kSendPeerWait});
      if (!finishes) continue;
      constexpr int kReceiveGpuWait = 12;
      record(send, {plugin::abi::kSendWait});
      record(receive, {plugin::abi::kReceiveFlushWait, kReceiveGpuWait});
      for (void* event : {send, receive, sending, receiving, kernel}) profiler_->stop_event(event);
    }
  }

  /// A kernel that NCCL says has started at that time of the GPU's, and has ended.
  void run_at(void* op, std::uint64_t gpu_time) {
    for (std::uint8_t channel = 0; channel < kChannels; ++channel)
      profiler_->stop_event(start(plugin::abi::kKernelChannel, op, {.kernel = {channel, gpu_time}}));
  }

  /// Sends and receives in one group. Those between a rank and itself get no kernel events.
  void all_to_all() {
    std::vector<void*> remote;
    for (int peer = 0; peer < size_; ++peer) {
      for (const char* function : {"Send", "Recv"}) {
        void* op = start(plugin::abi::kPointToPoint, nullptr,
                         {.point_to_point = {function, nullptr, "ncclFloat32", 8, peer}});
        profiler_->stop_event(op);
        if (peer != member_) remote.push_back(op);
      }
    }
    for (void* op : remote) {
      for (void* kernel : {start(plugin::abi::kKernelChannel, op, {}), start(plugin::abi::kKernelChannel, op, {})})
        profiler_->stop_event(kernel);
    }
  }

  /// With PXN, the context and the parent are addresses in another process. True if the plugin leaves them alone.
  bool ignores_foreign_proxy_op() {
    std::array<char, 1> elsewhere{};
    Descriptor event{plugin::abi::kProxyOp, elsewhere.data(), 0, {.proxy_op = {pid_ + 1}}};
    void* handle = this;
    profiler_->start_event(elsewhere.data(), &handle, &event);
    return handle == nullptr;
  }

  void finalize() { profiler_->finalize(context_); }

 private:
  void* start(plugin::abi::EventType type, void* parent, const plugin::abi::EventDetails& details) {
    Descriptor event{static_cast<decltype(event.type)>(type), parent, member_, details};
    void* handle = nullptr;
    profiler_->start_event(context_, &handle, &event);
    return handle;
  }

  void record(void* event, std::initializer_list<int> states) {
    plugin::abi::StateArguments arguments{.transferred = 32};
    for (const int state : states) profiler_->record_state(event, state, &arguments);
  }

  const Profiler* profiler_ = nullptr;
  void* context_ = nullptr;
  pid_t pid_ = getpid();
  int size_;
  int member_;
};

using FakeNcclV4 = FakeNccl<plugin::abi::ProfilerV4, plugin::abi::DescriptorV4>;
using FakeNcclV5 = FakeNccl<plugin::abi::ProfilerV5, plugin::abi::DescriptorV5>;

}  // namespace faultline
