#include "faultline/core/comm/algorithms.hpp"

namespace faultline {
namespace {

/// In round k of an all-gather, a member passes the parts that it has to the member 2^k before it, which doubles
/// what that one has. A reduce-scatter makes the same moves backwards. NCCL cuts the far rounds into pieces that
/// fit its buffers; here each is one message.
class Pat final : public Schedule {
 public:
  Pat(int members, const Signature& signature)
      : Schedule(members, 1, 1, signature.elements()), reduces_(signature.op == Op::kReduceScatter) {
    const int rounds = static_cast<int>(std::bit_width(static_cast<unsigned>(members - 1)));
    for (int round = 0; round < rounds; ++round) {
      const int distance = 1 << (reduces_ ? rounds - 1 - round : round);
      const int parts = std::min(distance, members - distance);
      for (int member = 0; member < members; ++member) {
        const int before = (member + members - distance) % members;
        // Parts that wrap around the buffer's end are a second message.
        const int end = member + parts;
        add(member, before, round, 0, parts_between(member, std::min(end, members)));
        if (end > members) add(member, before, round, 1, parts_between(0, end - members));
      }
    }
  }

  Message message(const Connection& connection, int /*index*/) const override {
    const Slice slice = slices_[connection.role];
    return {.source = slice, .destination = slice.offset, .reduce = reduces_};
  }

 private:
  void add(int member, int before, int round, int track, Slice slice) {
    connect({.from = reduces_ ? before : member,
             .to = reduces_ ? member : before,
             .first_round = round,
             .elements = slice.count,
             .role = static_cast<int>(slices_.size()),
             .track = track});
    slices_.push_back(slice);
  }

  Slice parts_between(int first, int end) const {
    const Slice whole{0, buffer_elements()};
    const Slice last = whole.part(end - 1, members());
    const std::uint64_t offset = whole.part(first, members()).offset;
    return {offset, last.offset + last.count - offset};
  }

  bool reduces_;
  std::vector<Slice> slices_;
};

}  // namespace

std::unique_ptr<Schedule> pat_schedule(int members, const Signature& signature) {
  return std::make_unique<Pat>(members, signature);
}

}  // namespace faultline
