#include "faultline/workloads/described_job.hpp"

#include <fmt/core.h>

#include "faultline/workloads/job_builder.hpp"
#include "faultline/workloads/memory.hpp"

namespace faultline {

DescribedJob::DescribedJob(const Cluster& cluster, Workload workload, const CommunicatorSettings& settings,
                           std::uint64_t seed, Losses losses)
    : workload_(std::move(workload)),
      seed_(seed),
      survivors_(workload_, std::move(losses)),
      roles_(assign_roles(workload_, cluster, survivors_)),
      job_{.cluster = cluster,
           .communicator_settings = settings,
           .noise = Noise(workload_.noise, seed),
           .checkpoint = workload_.checkpoint} {
  fill_in_job(workload_, survivors_, roles_, job_);
}

std::vector<std::string> DescribedJob::warnings() const {
  if (!workload_.training) return {};
  std::vector<std::string> warnings;
  const auto need_of = [&](const Role& role) {
    return memory_need({*workload_.training, workload_.layout, role});
  };
  const auto memory_of = [&](const Role& role) {
    return static_cast<double>(job_.cluster.pools[role.pool].gpu.memory.count);
  };
  const Role fullest = std::ranges::max(roles_.roles, {},
                                        [&](const Role& role) { return need_of(role).total() / memory_of(role); });
  if (const MemoryNeed need = need_of(fullest); need.total() > memory_of(fullest)) {
    constexpr double kGibibyte = 1 << 30;
    warnings.push_back(fmt::format(
        "this layout cannot fit in GPU memory: rank {} needs at least {:.0f} GiB (weights {:.0f}, gradients "
        "{:.0f}, "
        "optimizer {:.0f}, activations {:.0f}) and has {:.0f}; raise tp, pp or zero, or set recompute: full",
        fullest.first_rank, need.total() / kGibibyte, need.weights / kGibibyte, need.gradients / kGibibyte,
        need.optimizer / kGibibyte, need.activations / kGibibyte, memory_of(fullest) / kGibibyte));
  }
  if (job_.cluster.pools.size() > 1 && workload_.layout.dp > 1 && !can_share_batch_by_speed(workload_)) {
    warnings.emplace_back(
        "with ep or zero 2 and 3, replicas meet in every micro-batch, so they get equal shares whatever their "
        "speed");
  }
  return warnings;
}

}  // namespace faultline
