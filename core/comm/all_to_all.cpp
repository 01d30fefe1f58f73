#include "faultline/core/comm/algorithms.hpp"

namespace faultline {
namespace {

/// All pairs in one round, like a group of sends and receives in NCCL. Each member sends every peer an equal part.
/// Parts lie as far apart in a buffer as the largest needs.
class AllToAll final : public Schedule {
 public:
  explicit AllToAll(const std::vector<std::uint64_t>& parts)
      : Schedule(static_cast<int>(parts.size()), 1, 1, 2 * std::ranges::max(parts) * parts.size()),
        parts_(parts),
        stride_(std::ranges::max(parts)) {
    for (int from = 0; from < members(); ++from) {
      for (int shift = 1; shift < members(); ++shift)
        connect({.from = from, .to = (from + shift) % members(), .elements = parts[from]});
    }
  }

  Message message(const Connection& connection, int /*index*/) const override {
    return {.source = input(connection.from, connection.to), .destination = output(connection.from)};
  }

  LocalCopy local_copy(int member) const override { return {input(member, member), output(member)}; }

 private:
  bool joins_all_pairs() const override { return true; }

  Slice input(int from, int to) const { return {stride_ * to, parts_[from]}; }
  std::uint64_t output(int from) const { return stride_ * (members() + from); }

  std::vector<std::uint64_t> parts_;  ///< by sender
  std::uint64_t stride_;
};

}  // namespace

std::unique_ptr<Schedule> all_to_all_schedule(DataType type, const std::vector<Bytes>& sizes) {
  std::vector<std::uint64_t> parts;
  parts.reserve(sizes.size());
  for (const Bytes size : sizes) parts.push_back(part_of_all_to_all({Op::kAllToAll, type, size}, sizes.size()));
  return std::make_unique<AllToAll>(parts);
}

}  // namespace faultline
