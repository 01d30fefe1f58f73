#include "faultline/real/execute.hpp"

#include <thread>

#include <fmt/core.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/interrupts.hpp"
#include "faultline/real/coordinator.hpp"
#include "faultline/real/gpu/module.hpp"
#include "faultline/real/launcher.hpp"
#include "faultline/real/worker/worker.hpp"

namespace faultline::real {
namespace {

// Time for workers to take their kernels off the GPU, and for rank 0 to write its result.
constexpr Duration kGrace = 5s;

void check_size(const Job& job, int local_ranks) {
  if (local_ranks > kMostLocalRanks) {
    throw InputError(
        fmt::format("the scenario has {} ranks, and a real backend starts at most {} on one machine; use "
                    "--backend sim, or spread them with mpirun, srun or torchrun",
                    local_ranks, kMostLocalRanks));
  }
  double needed = 0;
  for (Rank rank = 0; rank < local_ranks; ++rank) {
    for (const int id : job.communicators_of(rank))
      needed += 2.0 * static_cast<double>(largest_buffer(job, rank, id));
  }
  const double available =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)) / 2;
  if (needed > available) {
    throw InputError(
        fmt::format("the scenario's buffers could take {:.1f} GiB, and half of this machine's memory is "
                    "{:.1f} GiB; use smaller messages, or --backend sim",
                    needed / 0x1p30, available / 0x1p30));
  }
}

}  // namespace

void admit(const Job& job, const std::vector<Fault>& faults, EngineKind engine, bool recovers) {
  const Cluster& cluster = job.cluster;
  if (recovers && engine == EngineKind::kCuda)
    throw InputError(
        "the cuda backend's ranks are threads, and cannot be replaced; use --backend host or nccl, or remove "
        "'recovery'");
  if (recovers && launched())
    throw InputError(
        "under a launcher no spare can be started; run on one machine without it, or remove 'recovery'");
  if (engine != EngineKind::kHost && cluster.pools.front().gpu.vendor != cluster.pools.back().gpu.vendor)
    throw InputError("the cuda and nccl backends cannot mix vendors; use --backend host or sim");
  const int gpus = engine == EngineKind::kHost ? 0 : count_gpus(engine == EngineKind::kNccl);
  const std::optional<Launched> launch = launched();
  if (launch && launch->size != job.rank_count()) {
    throw InputError(fmt::format("{} started {} processes, but the scenario has {} ranks; start one for each rank",
                                 launch->launcher, launch->size, job.rank_count()));
  }
  check_size(job, launch ? 1 : job.rank_count());
  if (engine == EngineKind::kCuda) {
    if (launch)
      throw InputError("the cuda backend runs all ranks in one process; start it without " + launch->launcher);
    const auto streams = (job.rank_count() + gpus - 1) / gpus * (std::ssize(job.communicators_of(0)) + 1);
    if (streams > kHardwareQueues) {
      throw InputError(
          fmt::format("the scenario needs {} streams on one GPU, which can run {} at once; use fewer ranks",
                      streams, kHardwareQueues));
    }
  }
  const auto hangs_gpu = [](const Fault& fault) { return fault.kind->site == Site::kGpuHang; };
  // The plugin's send hook knows a communicator only by its label.
  const auto is_listed = [](const CommunicatorInfo& group) { return group.label.starts_with("listed"); };
  if (engine == EngineKind::kNccl && std::ranges::any_of(job.communicators, is_listed))
    throw InputError(
        "the nccl backend cannot run groups that are lists of ranks; use --backend host, cuda or sim");
  if (engine == EngineKind::kNccl && std::ranges::any_of(faults, hangs_gpu)) {
    throw InputError(
        "gpu_hang cannot be injected into NCCL's own kernels, nor kernel_hang before them; use --backend cuda");
  }
}

bool is_follower() {
  const std::optional<Launched> launch = launched();
  return launch && launch->rank != 0;
}

void follow(const DescribedJob& job, const Timeline& timeline, const ExecutionSettings& settings) {
  const Launched launch = launched().value();
  const Interrupts interrupts;
  const Duration start = machine_time();
  // The rank is a child, so that the launcher does not take an injected crash for its own and end the job.
  WorkerPool pool(job.job(), timeline, settings, launch.token);
  pool.start(job, {launch.rank}, launch.coordinator);
  pool.wait_for_all(Coordinator::kLongestStart + settings.duration + kGrace);
  // A launcher passes Ctrl-C on to all ranks, and kills rank 0 before it has written its result if another ends.
  // Rank 0 may end the run before the signal has come here.
  if (Interrupts::have_come() || machine_time() < start + settings.duration) std::this_thread::sleep_for(kGrace);
  if (pool.any_failed()) throw BackendError(fmt::format("rank {} broke", launch.rank));
}

Outcome execute(const DescribedJob& job, Timeline& timeline, const ExecutionSettings& settings,
                TelemetrySink& sink) {
  const std::optional<Launched> launch = launched();
  const std::string token = launch ? launch->token : random_token();
  WorkerPool pool(job.job(), timeline, settings, token);
  Coordinator coordinator(job, timeline, settings, sink, token, pool);
  pool.start(job, launch ? Ranks{0} : job.job().members(),
             coordinator.listen(launch ? launch->coordinator : Address{}));
  Outcome outcome = coordinator.run();
  pool.wait_for_all(kGrace);
  return outcome;
}

}  // namespace faultline::real
