#include "faultline/real/plugin/tracks.hpp"

#include "faultline/real/wire/loop.hpp"

namespace faultline::plugin {

bool GpuClock::starts_before_enqueue(std::int64_t gpu_start, std::int64_t enqueued_at, std::int64_t seen_at) {
  // The two clocks may run apart by a part in this many, and the GPU's is coarse.
  constexpr std::int64_t kWander = 2000;
  constexpr std::int64_t kTolerance = Duration(2ms).count();
  // A kernel is seen after it has started, which bounds the offset.
  const std::int64_t bound = gpu_start - seen_at;
  least_offset_ = least_offset_ ? std::max(bound, *least_offset_ - (seen_at - last_seen_at_) / kWander) : bound;
  last_seen_at_ = seen_at;
  return gpu_start - *least_offset_ < enqueued_at - kTolerance;
}

CommunicatorTrack::CommunicatorTrack(std::uint64_t its_hash, std::string its_label, int its_size, int own_member)
    : hash(its_hash), label(std::move(its_label)), size(its_size), member(own_member) {
  for (LaneTrack& each : lanes) each.owner = this;
}

OpTrack* CommunicatorTrack::begin_op(const Call& call, int channels) {
  if (has_overflowed) return nullptr;
  const std::uint64_t index = ops_begun++;
  if (index - ops_read >= kOps) {
    has_overflowed = true;
    return nullptr;
  }
  OpTrack& op = ops[index % kOps];
  op.call = call;
  op.parts_left.store(channels, std::memory_order_relaxed);
  op.counts_channels.store(channels == 0, std::memory_order_relaxed);
  op.enqueued_at.store(machine_time().count(), std::memory_order_relaxed);
  op.entered_at.store(0, std::memory_order_relaxed);
  op.exited_at.store(0, std::memory_order_relaxed);
  op.number.store(index + 1, std::memory_order_release);
  return &op;
}

ReceiveTrack* CommunicatorTrack::begin_receive(OpTrack& op, LaneTrack& lane) {
  ReceiveTrack& receive = receives[receives_begun++ % kOps];
  if (receive.op != nullptr) return nullptr;
  receive.lane = &lane;
  receive.op = &op;
  ++op.parts_left;
  return &receive;
}

LaneTrack* CommunicatorTrack::lane(int channel, int peer, bool is_send) {
  const std::uint64_t key = LaneTrack::key_of(channel, peer, is_send);
  const std::size_t start = scramble(key);
  for (std::size_t i = 0; i < kLanes; ++i) {
    LaneTrack& candidate = lanes[(start + i) % kLanes];
    std::uint64_t seen = candidate.key;
    if (seen == key || (seen == 0 && (candidate.key.compare_exchange_strong(seen, key) || seen == key)))
      return &candidate;
  }
  return nullptr;
}

}  // namespace faultline::plugin
