#pragma once

#include <array>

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
