#pragma once

// The memory layout of NCCL's profiler interface, versions 4 and 5, as of NCCL 2.28.9. NCCL installs no header for
// it.

#include <cstddef>
#include <cstdint>

#include <sys/types.h>

namespace faultline::plugin::abi {

enum EventType : int {
  kCollective = 1 << 1,
  kPointToPoint = 1 << 2,
  kProxyOp = 1 << 3,
  kProxyStep = 1 << 4,
  kKernelChannel = 1 << 6
};

enum EventState : int {
  kSendGpuWait = 8,
  kSendWait = 9,
  kReceiveWait = 10,
  kReceiveFlushWait = 11,
  kSendPeerWait = 20
};

/// Version 5 only appends to the cases that are read here.
union EventDetails {
  struct {
    std::uint64_t sequence;
    const char* function;
    const void* send_buffer;
    void* receive_buffer;
    std::size_t count;
    int root;
    const char* datatype;
    std::uint8_t channels;
  } collective;
  struct {
    const char* function;
    void* buffer;
    const char* datatype;
    std::size_t count;
    int peer;
  } point_to_point;
  struct {
    pid_t pid;
    std::uint8_t channel;
    int peer;
    int steps;
    int chunk_size;
    int is_send;
  } proxy_op;
  struct {
    std::uint8_t channel;
    std::uint64_t started_at;  ///< on the GPU's timer
  } kernel;
};

template <class Type>
struct Descriptor {
  Type type;
  void* parent;
  int rank;
  EventDetails details;
};

using DescriptorV4 = Descriptor<std::uint8_t>;
using DescriptorV5 = Descriptor<std::uint64_t>;

struct StateArguments {
  std::size_t transferred;
};

/// Each function returns an ncclResult_t, of which 0 is success.
template <class Init, class EventDescriptor>
struct Profiler {
  const char* name;
  Init* init;
  int (*start_event)(void* context, void** handle, EventDescriptor* descriptor);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, StateArguments* arguments);
  int (*finalize)(void* context);
};

using ProfilerV4 = Profiler<int(void** context, int* mask, const char* name, std::uint64_t hash, int nodes,
                                int size, int rank, void* logger),
                            DescriptorV4>;
using ProfilerV5 = Profiler<int(void** context, std::uint64_t hash, int* mask, const char* name, int nodes,
                                int size, int rank, void* logger),
                            DescriptorV5>;

}  // namespace faultline::plugin::abi
