#include "faultline/real/worker/engine.hpp"

#include "faultline/faults/mismatch.hpp"
#include "faultline/real/training/trainer.hpp"

namespace faultline::real {

void Part::prepare(std::span<std::byte> buffer) const {
  payload.fill(buffer);
  const LocalCopy copy = schedule->local_copy(payload.member);
  const std::size_t width = width_of(payload.signature.type);
  std::ranges::copy(buffer.subspan(copy.source.offset * width, copy.source.count * width),
                    buffer.data() + copy.destination * width);
}

int lane_of(const RankContext& context, int slot, const Part& part, const Connection& connection) {
  const Payload& payload = part.payload;
  const int peer = connection.from == payload.member ? connection.to : connection.from;
  const bool is_named = part.schedule->has_own_lane(payload.member, peer);
  return context.probe.lane_index(slot, connection.channel, is_named ? payload.ranks[peer] : kNoRank,
                                  context.job.cluster.transport(context.rank, payload.ranks[peer]));
}

std::size_t largest_buffer(const Job& job, Rank rank, int communicator) {
  const Ranks& members = job.communicators[communicator].ranks;
  std::size_t largest = Trainer::kLargestPart * members.size();
  for (const Instruction& instruction : job.program_of(rank)) {
    std::optional<Collective> call = call_in(instruction);
    if (!call || job.communicator_of(rank, call->slot) != communicator) continue;
    if (call->uneven != Collective::kEven) call->signature.size = std::ranges::max(job.uneven_sizes[call->uneven]);
    for (const Signature& signature :
         {call->signature, mismatched_calls(call->signature, Mismatch::kDtype).front()})
      largest = std::max(largest, Payload{signature, members}.buffer_size());
  }
  return largest;
}

}  // namespace faultline::real
