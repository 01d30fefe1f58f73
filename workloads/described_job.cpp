#include "faultline/workloads/described_job.hpp"

#include <fmt/core.h>

#include "faultline/workloads/job_builder.hpp"
#include "faultline/workloads/trace/recorded_links.hpp"
#include "faultline/workloads/trace/twin.hpp"

namespace faultline {

namespace {

std::vector<std::string> warnings_of_racks(const Cluster& cluster, const Layout& layout) {
  std::vector<std::string> warnings;
  const std::string& gpu = cluster.pools.front().gpu.preset;
  if (gpu.starts_with("gb") && cluster.nvlink_domain == cluster.gpus_per_node && cluster.nodes() > 1)
    warnings.push_back(
        fmt::format("{} usually comes in NVL72 racks, but here only {} GPUs share NVLink; for racks, "
                    "set gpus_per_node: 4 and nvlink_domain: 72",
                    gpu, cluster.nvlink_domain));
  const int expert_span = layout.ep * (layout.is_ep_folded ? 1 : layout.tp * layout.cp);
  for (const auto& [name, span] : {std::pair("tp", layout.tp), std::pair("ep", layout.ep > 1 ? expert_span : 1)}) {
    if (span > cluster.nvlink_domain || cluster.nvlink_domain % span == 0 ||
        cluster.ranks() <= cluster.nvlink_domain)
      continue;
    warnings.push_back(
        fmt::format("some {} groups lie in two NVLink domains, and slow all others down, as {} ranks do not "
                    "divide a domain of {}; set cluster.used_per_domain: {}",
                    name, span, cluster.nvlink_domain, cluster.nvlink_domain / span * span));
  }
  return warnings;
}

}  // namespace

DescribedJob::DescribedJob(const Cluster& cluster, Workload workload, const CommunicatorSettings& settings,
                           std::uint64_t seed, Losses losses)
    : cluster_(cluster),
      workload_(std::move(workload)),
      seed_(seed),
      survivors_(workload_, std::move(losses)),
      roles_(assign_roles(workload_, cluster, survivors_)),
      job_{.cluster = cluster,
           .communicator_settings = settings,
           .noise = Noise(workload_.noise, seed),
           .checkpoint = workload_.checkpoint} {
  if (!workload_.traced) {
    fill_in_job(workload_, survivors_, roles_, job_);
    return;
  }
  const trace::Trace& traced = *workload_.traced->trace;
  if (workload_.traced->links == TraceLinks::kRecorded)
    job_.cluster = trace::with_recorded_links(traced, cluster, settings);
  trace::fill_in_twin(traced, job_);
}

std::vector<RoleMemory> memory_of(const Workload& workload, const Cluster& cluster, const Roles& roles) {
  if (!workload.training) return {};
  std::vector<RoleMemory> memory;
  memory.reserve(roles.roles.size());
  for (const Role& role : roles.roles) {
    // The driver keeps the rest: an H100 of 80 GiB offers 79.2.
    constexpr double kUsable = 0.99;
    const MemoryNeed need = memory_need({*workload.training, workload.layout, role});
    const double usable = kUsable * static_cast<double>(cluster.pools[role.pool].gpu.memory.count);
    memory.push_back({role.stage, role.first_rank, need, std::max(std::round(usable - need.runtime), 1.0)});
  }
  return memory;
}

std::vector<std::string> DescribedJob::warnings() const {
  std::vector<std::string> warnings = warnings_of_racks(job_.cluster, workload_.layout);
  if (workload_.traced) {
    const trace::Trace& traced = *workload_.traced->trace;
    for (const auto& assumptions : {traced.assumptions, trace::assumptions_of_widening(traced, job_.rank_count())})
      std::ranges::copy(assumptions, std::back_inserter(warnings));
  }
  if (!workload_.training) return warnings;
  std::ranges::copy(workload_.training->model.warnings, std::back_inserter(warnings));
  if (const int heads = workload_.training->model.heads; heads % workload_.layout.tp != 0)
    warnings.push_back(fmt::format("tp {} does not divide the model's {} attention heads, which frameworks refuse",
                                   workload_.layout.tp, heads));
  if (const RoleMemory fullest = std::ranges::max(memory(), {}, &RoleMemory::share); fullest.share() > 1) {
    constexpr double kGibibyte = 1 << 30;
    const MemoryNeed& need = fullest.need;
    warnings.push_back(fmt::format(
        "this layout cannot fit in GPU memory: rank {} needs about {:.0f} GiB (weights {:.0f}, gradients {:.0f}, "
        "optimizer {:.0f}, activations {:.0f}, slack {:.0f}) and has {:.0f}; raise tp, pp or zero, or set "
        "recompute: full",
        fullest.first_rank, need.total() / kGibibyte, need.weights / kGibibyte, need.gradients / kGibibyte,
        need.optimizer / kGibibyte, need.activations / kGibibyte, need.slack / kGibibyte,
        fullest.capacity / kGibibyte));
  }
  if (job_.cluster.pools.size() > 1 && workload_.layout.dp > 1 && !can_share_batch_by_speed(workload_)) {
    warnings.emplace_back(
        "with ep, shard or zero 2 and 3, replicas wait for each other in every micro-batch, so they get equal "
        "shares whatever their speed");
  }
  return warnings;
}

}  // namespace faultline
