#include "faultline/real/training/trainer.hpp"

#include <algorithm>

namespace faultline::real {
namespace {

constexpr std::size_t kValues = SmallModel::kValuesPerUnit;

/// Empty for a place beyond the parts.
Slice units_of(std::size_t place, std::size_t parts) {
  return place < parts ? Slice{0, SmallModel::kUnits}.part(place, parts) : Slice{};
}

Slice common(Slice a, Slice b) {
  const std::uint64_t first = std::max(a.offset, b.offset);
  return {first, std::max(std::min(a.offset + a.count, b.offset + b.count), first) - first};
}

Slice samples_of(const DescribedJob& job, Rank rank) {
  const Layout& layout = job.workload().layout;
  std::uint64_t before = 0;
  std::uint64_t all = 0;
  for (const Rank peer : layout.group_of(rank, Group::kDp)) {
    if (peer == rank) before = all;
    if (!contains(job.survivors().losses().replicas, layout.replica_of(peer))) all += job.survivors().degree(peer);
  }
  const std::uint64_t first = SmallModel::kBatch * before / all;
  return {first, SmallModel::kBatch * (before + job.survivors().degree(rank)) / all - first};
}

std::size_t place_in(const Ranks& group, Rank rank) {
  return std::ranges::lower_bound(group, rank) - group.begin();
}

}  // namespace

Trainer::Trainer(const DescribedJob& job, Rank rank, std::uint64_t seed, Caller call)
    : job_(job),
      rank_(rank),
      call_(std::move(call)),
      degree_(job.survivors().degree(rank)),
      place_(place_in(job.survivors().group_of(rank, Group::kTp), rank)),
      samples_(samples_of(job, rank)),
      model_(seed, units_of(place_, degree_)) {}

void Trainer::train(std::uint64_t step) {
  const Sums outputs = summed_over(Group::kTp, model_.forward(step, samples_));
  const std::size_t syncing = job_.survivors().sync_degree(job_.workload().layout.stage_of(rank_));
  const Sums gradients = resharded(model_.backward(step, samples_, outputs), degree_, syncing);
  model_.update(resharded(summed_over(Group::kDp, gradients), syncing, degree_));
}

/// The engines' own reductions add bytes, so this gathers, and adds here.
Trainer::Sums Trainer::summed_over(Group group, const Sums& own) {
  const Ranks members = job_.survivors().group_of(rank_, group);
  if (members.size() < 2 || own.empty()) return own;
  Sums all(own.size() * members.size());
  std::ranges::copy(own, &all[place_in(members, rank_) * own.size()]);
  call_(group, Op::kAllGather, std::as_writable_bytes(std::span(all)));
  Sums sum(own.size());
  for (std::size_t i = 0; i < all.size(); ++i) sum[i % sum.size()] += all[i];
  return sum;
}

Trainer::Sums Trainer::resharded(const Sums& own, std::size_t from, std::size_t to) {
  if (from == to) return own;
  // An all-to-all has equal parts, and none needs more than a shard of the finer split.
  const std::size_t part = units_of(0, degree_).count * kValues;
  const Slice had = units_of(place_, from);
  const Slice gets = units_of(place_, to);
  Sums buffer(2 * part * degree_);
  for (std::size_t peer = 0; peer < degree_; ++peer) {
    const Slice sent = common(had, units_of(peer, to));
    if (sent.count > 0)
      std::copy_n(&own[(sent.offset - had.offset) * kValues], sent.count * kValues, &buffer[peer * part]);
  }
  call_(Group::kTp, Op::kAllToAll, std::as_writable_bytes(std::span(buffer)));
  Sums result(gets.count * kValues);
  for (std::size_t peer = 0; peer < degree_; ++peer) {
    const Slice received = common(gets, units_of(peer, from));
    if (received.count > 0)
      std::copy_n(&buffer[(degree_ + peer) * part], received.count * kValues,
                  &result[(received.offset - gets.offset) * kValues]);
  }
  return result;
}

}  // namespace faultline::real
