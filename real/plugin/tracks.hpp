#pragma once

// What NCCL's threads write and the reporter reads: atomics in memory that is never freed, so nobody waits for
// anybody.

#include <atomic>
#include <string>

#include "faultline/core/telemetry/nccl_probe.hpp"
#include "faultline/real/plugin/nccl_abi.hpp"

namespace faultline::plugin {

using Count = std::atomic<std::uint64_t>;

class CommunicatorTrack;

/// The start of everything that NCCL is given as an event's handle.
struct Handle {
  const abi::EventType type;
};

/// A kernel channel's handle: it leads back to its op.
struct OpTrack;
struct KernelHandle : Handle {
  OpTrack* op = nullptr;
};

/// A collective, a send or a receive, from its enqueueing until its kernel channels have ended and its data has
/// come in from the network. NCCL ends a channel when its first thread is through, and others may wait on.
struct OpTrack : Handle {
  OpTrack() noexcept : Handle{abi::kCollective}, kernel{{abi::kKernelChannel}, this} {}

  KernelHandle kernel;
  Call call;                                  ///< its peers are members. Written before `number`
  Count number = 0;                           ///< counted from 1 on its communicator
  std::atomic<int> parts_left = 0;            ///< channels and receiving proxy ops
  std::atomic<bool> counts_channels = false;  ///< as they start, since NCCL has not said how many there are
  std::atomic<std::int64_t> enqueued_at = 0;
  std::atomic<std::int64_t> entered_at = 0;
  std::atomic<std::int64_t> exited_at = 0;
};

struct LaneTrack;

/// A proxy op that receives for an op.
struct ReceiveTrack : Handle {
  static constexpr auto kType = static_cast<abi::EventType>(abi::kProxyOp | abi::kCollective);

  ReceiveTrack() : Handle{kType} {}

  LaneTrack* lane = nullptr;
  std::atomic<OpTrack*> op = nullptr;  ///< null while it is free
};

/// One network transfer. Only the proxy thread that started it touches it.
struct StepTrack : Handle {
  StepTrack() : Handle{abi::kProxyStep} {}

  LaneTrack* lane = nullptr;
  int state = 0;
  Duration since{};
  std::uint64_t bytes = 0;
};

/// One direction with one peer on one channel. It stands for its proxy ops that have no track of their own.
struct LaneTrack : Handle {
  // NCCL has at most 8 transfers of a connection under way.
  static constexpr std::size_t kSteps = 16;

  LaneTrack() : Handle{abi::kProxyOp} {}

  Count key = 0;  ///< 0 while it is free
  CommunicatorTrack* owner = nullptr;
  Count posted = 0, started = 0, done = 0, bytes = 0, gpu_wait = 0, peer_wait = 0, wire = 0;
  Count steps_begun = 0;
  std::array<StepTrack, kSteps> steps;

  static std::uint64_t key_of(int channel, int peer, bool is_send) {
    return static_cast<std::uint64_t>(peer) << 16 | static_cast<std::uint64_t>(channel) << 2 | (is_send ? 3U : 1U);
  }
  int channel() const { return static_cast<int>(key >> 2 & 0xff); }
  int peer() const { return static_cast<int>(key >> 16); }
  bool is_send() const { return (key & 2) != 0; }
};

/// Relates the GPU's timer to the host's clock. Only the thread that delivers kernel events uses it.
class GpuClock {
 public:
  /// Takes a kernel's start on the GPU's timer, with the host's times of its enqueueing and of this call.
  bool starts_before_enqueue(std::int64_t gpu_start, std::int64_t enqueued_at, std::int64_t seen_at);

 private:
  std::optional<std::int64_t> least_offset_;  ///< how far the GPU's timer is ahead, at least
  std::int64_t last_seen_at_ = 0;
};

class CommunicatorTrack {
 public:
  static constexpr std::size_t kOps = 8192;
  static constexpr std::size_t kLanes = NcclProbe::kMostLanes;

  CommunicatorTrack(std::uint64_t its_hash, std::string its_label, int its_size, int own_member);

  /// Null if the reporter is a whole ring behind. From then on the counts are wrong, so `has_overflowed` is set.
  OpTrack* begin_op(const Call& call, int channels);

  /// Null once all lanes are taken.
  LaneTrack* lane(int channel, int peer, bool is_send);

  /// Null if too many are under way.
  ReceiveTrack* begin_receive(OpTrack& op, LaneTrack& lane);

  const std::uint64_t hash;
  const std::string label;
  const int size;
  const int member;
  std::atomic<const char*> program_label = nullptr;  ///< PyTorch's name for it, which is better than NCCL's
  GpuClock gpu_clock;
  std::atomic<bool> has_drifted = false;  ///< NCCL gives its ops the kernel times of earlier ones
  std::atomic<bool> has_overflowed = false;
  std::atomic<bool> is_finalized = false;
  Count ops_begun = 0;
  Count ops_read = 0;  ///< the reporter is through with these
  std::array<OpTrack, kOps> ops;
  std::array<LaneTrack, kLanes> lanes;
  Count receives_begun = 0;
  std::array<ReceiveTrack, kOps> receives;
};

/// Everything of the process.
struct Tracks {
  static constexpr std::size_t kMostCommunicators = 256;

  Count communicators_begun = 0;
  std::array<std::atomic<CommunicatorTrack*>, kMostCommunicators> communicators{};
  std::atomic<const char*> label_in_use = nullptr;  ///< of the group that PyTorch last called NCCL for
  std::atomic<Phase> phase = Phase::kTraining;
  std::atomic<std::int64_t> phase_began_at = 0;
  Count steps = 0;
  std::atomic<std::int64_t> step_ended_at = 0;
};

}  // namespace faultline::plugin
