#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/workloads/memory.hpp"
#include "faultline/workloads/roles.hpp"

namespace faultline {

/// Of the ranks of one role.
struct RoleMemory {
  int stage = 0;
  Rank first_rank = 0;
  MemoryNeed need;
  double capacity = 0;  ///< what the driver and the runtime leave to PyTorch

  double share() const { return need.total() / capacity; }
};

/// Empty without a model.
std::vector<RoleMemory> memory_of(const Workload& workload, const Cluster& cluster, const Roles& roles);

/// A Job together with the workload that it was built from, for those who must build it again after a loss.
class DescribedJob {
 public:
  /// The layout must have as many ranks as the cluster. Throws InputError for a step that cannot run.
  DescribedJob(const Cluster& cluster, Workload workload, const CommunicatorSettings& settings, std::uint64_t seed,
               Losses losses = {});

  DescribedJob(const DescribedJob&) = delete;
  DescribedJob& operator=(const DescribedJob&) = delete;

  /// The same job without these, whatever this one has lost.
  std::unique_ptr<DescribedJob> after(Losses losses) const {
    return std::make_unique<DescribedJob>(cluster_, workload_, job_.communicator_settings, seed_,
                                          std::move(losses));
  }

  /// What the user should know before it runs, such as a layout that cannot fit in GPU memory.
  std::vector<std::string> warnings() const;

  std::vector<RoleMemory> memory() const { return memory_of(workload_, cluster_, roles_); }

  const Job& job() const { return job_; }
  const Workload& workload() const { return workload_; }
  const Survivors& survivors() const { return survivors_; }

 private:
  Cluster cluster_;  ///< as it was given: a twin may run on other links
  Workload workload_;
  std::uint64_t seed_;
  Survivors survivors_;
  Roles roles_;
  Job job_;
};

}  // namespace faultline
