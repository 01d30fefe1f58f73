#pragma once

#include <functional>

#include "faultline/real/training/model.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline::real {

/// One rank's part in training the small model. Each pipeline stage trains a copy. Replicas share a batch of fixed
/// size by their degrees, so that no loss of GPUs changes a gradient.
class Trainer {
 public:
  /// Makes a blocking call on real data, laid out as the op's schedule expects.
  using Caller = std::function<void(Group, Op, std::span<std::byte> buffer)>;

  /// No buffer is larger than this for each member of its group.
  static constexpr std::size_t kLargestPart =
      2 * SmallModel::kUnits * SmallModel::kValuesPerUnit * sizeof(std::int64_t);

  Trainer(const DescribedJob& job, Rank rank, std::uint64_t seed, Caller call);

  SmallModel& model() { return model_; }
  void train(std::uint64_t step);

 private:
  using Sums = SmallModel::Sums;

  Sums summed_over(Group group, const Sums& own);

  /// Moves gradients within the tensor-parallel group, from being split among `from` ranks to `to`.
  Sums resharded(const Sums& own, std::size_t from, std::size_t to);

  const DescribedJob& job_;
  Rank rank_;
  Caller call_;
  std::size_t degree_;
  std::size_t place_;
  Slice samples_;
  SmallModel model_;
};

}  // namespace faultline::real
