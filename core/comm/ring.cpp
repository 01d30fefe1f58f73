#include "faultline/core/comm/algorithms.hpp"

namespace faultline {
namespace {

/// A reduce-scatter takes one lap of n - 1 rounds, an all-gather another, and an all-reduce is both in a row.
class Ring final : public Schedule {
 public:
  Ring(const Placement& placement, int channels, const Signature& signature, int laps)
      : Schedule(placement.members(), channels, laps * (placement.members() - 1), signature.elements()),
        reducing_rounds_(signature.op == Op::kAllGather ? 0 : placement.members() - 1) {
    const int n = members();
    for (int channel = 0; channel < channels && n > 1; ++channel) {
      orders_.push_back(placement.ring(channel));
      std::uint64_t whole = 0;
      for (int position = 0; position < n; ++position) whole += block(channel, position).count;
      for (int position = 0; position < n; ++position) {
        // A lap carries every block but one.
        std::uint64_t elements = 0;
        if (signature.op != Op::kAllGather) elements += whole - block(channel, position).count;
        if (signature.op != Op::kReduceScatter) elements += whole - block(channel, position + 1).count;
        connect({.from = orders_[channel][position],
                 .to = orders_[channel][(position + 1) % n],
                 .channel = channel,
                 .elements = elements,
                 .role = position});
      }
    }
  }

  Message message(const Connection& connection, int index) const override {
    const bool reducing = index < reducing_rounds_;
    const int behind = reducing ? index + 1 : index - reducing_rounds_;
    const Slice slice = block(connection.channel, connection.role + members() - behind);
    return {.source = slice, .destination = slice.offset, .reduce = reducing};
  }

 private:
  /// This channel's share of the block that belongs to the member at `position` of its ring.
  Slice block(int channel, int position) const {
    const int owner = orders_[channel][position % members()];
    return Slice{0, buffer_elements()}.part(owner, members()).part(channel, channels());
  }

  int reducing_rounds_;
  std::vector<std::vector<int>> orders_;
};

}  // namespace

std::unique_ptr<Schedule> ring_schedule(const Placement& placement, int channels, const Signature& signature) {
  return std::make_unique<Ring>(placement, channels, signature, has_one_lap(signature.op) ? 1 : 2);
}

}  // namespace faultline
