#pragma once

#include <map>

#include "faultline/real/training/model.hpp"
#include "faultline/real/training/weights.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline::real {

/// Trains the whole small model in one piece, undisturbed, and compares each tensor-parallel group's weights with
/// it.
class ReferenceModel {
 public:
  explicit ReferenceModel(std::uint64_t seed) : reference_(seed, {0, SmallModel::kUnits}) {}

  /// One rank's digest after `steps`.
  void note(const DescribedJob& job, Rank rank, std::uint64_t steps, std::uint64_t digest);

  /// The job has been aborted, and the digests of unfinished steps will come again.
  void forget_open_steps() { open_.clear(); }

  const Weights& weights() const { return weights_; }

 private:
  struct Sum {
    int ranks = 0;
    std::uint64_t digest = 0;
  };

  SmallModel reference_;
  std::vector<std::pair<std::uint64_t, double>> history_;  ///< the reference's digest and loss, by step
  std::map<std::pair<std::uint64_t, int>, Sum> open_;      ///< by steps and group
  Weights weights_;
};

}  // namespace faultline::real
