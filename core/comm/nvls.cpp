#include "faultline/core/comm/algorithms.hpp"

namespace faultline {
namespace {

/// The switch adds up the first round's messages to one owner, and copies the second round's from one owner. So
/// these messages cost a port less than their bytes, which the cost model accounts for.
class Nvls final : public Schedule {
 public:
  Nvls(int members, const Signature& signature)
      : Schedule(members, 1, has_one_lap(signature.op) ? 1 : 2, signature.elements()), op_(signature.op) {
    for (int from = 0; from < members; ++from) {
      for (int shift = 1; shift < members; ++shift) {
        const int to = (from + shift) % members;
        const std::uint64_t reduced = op_ == Op::kAllGather ? 0 : part(to).count;
        const std::uint64_t gathered = op_ == Op::kReduceScatter ? 0 : part(from).count;
        connect({.from = from, .to = to, .elements = reduced + gathered});
      }
    }
  }

  Message message(const Connection& connection, int index) const override {
    const bool reducing = index == 0 && op_ != Op::kAllGather;
    const Slice slice = part(reducing ? connection.to : connection.from);
    return {.source = slice, .destination = slice.offset, .reduce = reducing};
  }

 private:
  bool joins_all_pairs() const override { return true; }

  Slice part(int owner) const { return Slice{0, buffer_elements()}.part(owner, members()); }

  Op op_;
};

}  // namespace

std::unique_ptr<Schedule> nvls_schedule(int members, const Signature& signature) {
  return std::make_unique<Nvls>(members, signature);
}

}  // namespace faultline
