#include "faultline/workloads/resharding.hpp"

#include <cmath>
#include <deque>
#include <map>
#include <utility>

namespace faultline {
namespace {

class Resharder {
 public:
  Resharder(const Role& role, int full_degree)
      : compute_scale_(role.compute_scale),
        shard_scale_(static_cast<double>(full_degree) / role.sync_degree),
        own_scale_(static_cast<double>(full_degree) / role.degree),
        reshards_(role.degree > role.sync_degree) {}

  Program finish() {
    issue_deferred();
    return std::move(program_);
  }

  void add(const Compute& compute) {
    program_.emplace_back(lengthened(compute));
    issue_deferred();
  }

  void add(const Exchange& exchange) {
    issue_deferred();
    program_.emplace_back(exchange);
  }

  void add(Stretch stretch) {
    // A deferred call waits for one repeat, which is time enough to reshard.
    for (; stretch.count > 0 && (deferred_ || moves_shards(stretch.collective)); --stretch.count) {
      add(stretch.compute);
      add(stretch.collective);
    }
    if (stretch.count > 0)
      program_.emplace_back(Stretch{stretch.count, lengthened(stretch.compute), stretch.collective});
  }

  void add(const Collective& call) {
    if (!moves_shards(call)) {
      program_.emplace_back(call);
      return;
    }
    issue_deferred();
    if (reshards_ && call.signature.op != Op::kAllGather) {
      program_.emplace_back(resharding(call, true));
      deferred_ = call;
      if (!call.async) issue_deferred();
    } else {
      issue(call);
    }
  }

  void add(const Wait& wait) {
    issue_deferred();
    program_.emplace_back(wait);
    for (std::deque<Collective>& open = open_[wait.slot]; std::ssize(open) > wait.unfinished; open.pop_front())
      move_back(open.front());
  }

 private:
  static bool moves_shards(const Collective& call) {
    const Op op = call.signature.op;
    return sums_gradients(group_in(call.slot).value_or(Group::kWorld)) &&
           (op == Op::kAllReduce || op == Op::kReduceScatter || op == Op::kAllGather);
  }

  static Signature resized(Op op, const Signature& signature, double scale) {
    const auto elements = static_cast<std::uint64_t>(std::ceil(static_cast<double>(signature.elements()) * scale));
    return {op, signature.type, Bytes{elements * width_of(signature.type)}};
  }

  Compute lengthened(Compute compute) const {
    compute.time = scaled(compute.time, compute_scale_);
    return compute;
  }

  /// A rank that does not synchronise hands over its whole shard, and the op lasts as long as that takes.
  Collective resharding(const Collective& call, bool async) const {
    return {kReshardingSlot, resized(Op::kAllToAll, call.signature, own_scale_), async};
  }

  void issue(const Collective& call) {
    program_.emplace_back(
        Collective{call.slot, resized(call.signature.op, call.signature, shard_scale_), call.async});
    if (call.async) {
      open_[call.slot].push_back(call);
    } else {
      move_back(call);
    }
  }

  void issue_deferred() {
    if (!deferred_) return;
    program_.emplace_back(Wait{kReshardingSlot});
    issue(*deferred_);
    deferred_.reset();
  }

  void move_back(const Collective& call) {
    if (reshards_ && call.signature.op != Op::kReduceScatter) program_.emplace_back(resharding(call, false));
  }

  double compute_scale_;
  double shard_scale_;
  double own_scale_;
  bool reshards_;
  Program program_;
  std::optional<Collective> deferred_;
  std::map<int, std::deque<Collective>> open_;
};

}  // namespace

Program with_nonuniform_tp(const Program& program, const Role& role, int full_degree) {
  Resharder resharder(role, full_degree);
  for (const Instruction& instruction : program)
    std::visit([&](const auto& each) { resharder.add(each); }, instruction);
  return resharder.finish();
}

}  // namespace faultline
