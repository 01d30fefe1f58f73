#include "faultline/real/training/reference_model.hpp"

namespace faultline::real {

void ReferenceModel::note(const DescribedJob& job, Rank rank, std::uint64_t steps, std::uint64_t digest) {
  const std::pair key(steps, rank / job.workload().layout.tp);
  Sum& sum = open_[key];
  sum.digest += digest;
  if (++sum.ranks < job.survivors().degree(rank)) return;

  constexpr Slice kAll{0, SmallModel::kBatch};
  for (std::uint64_t step = history_.size(); step < steps; ++step) {
    const SmallModel::Sums outputs = reference_.forward(step, kAll);
    reference_.update(reference_.backward(step, kAll, outputs));
    history_.emplace_back(reference_.digest(), reference_.loss(step, kAll, outputs));
  }
  const auto [expected, loss] = history_[steps - 1];
  weights_ = {steps, sum.digest, history_.front().second, loss, weights_.is_undisturbed && sum.digest == expected};
  open_.erase(key);
}

}  // namespace faultline::real
