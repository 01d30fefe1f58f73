#include "faultline/real/crew.hpp"

#include <atomic>
#include <thread>

#include "faultline/real/gpu/module.hpp"
#include "faultline/real/host/host_engine.hpp"

namespace faultline::real {
namespace {

EngineFactory factory_for(EngineKind engine, const Job& job) {
  if (engine == EngineKind::kHost) return make_host_engine;
  return engine == EngineKind::kCuda ? gpu_module().cuda_factory(job) : gpu_module().nccl_factory(job);
}

int run_threads(const WorkerSettings& worker, std::span<const Rank> ranks) {
  std::atomic<int> status = 0;
  std::vector<std::thread> threads;
  for (const Rank rank : ranks) threads.emplace_back([&, rank] { status |= run_worker(worker, rank) ? 0 : 1; });
  for (std::thread& thread : threads) thread.join();
  return status.load();
}

}  // namespace

Crew::Crew(const Job& job, const Timeline& timeline, Settings settings, std::string token)
    : timeline_(timeline),
      settings_(std::move(settings)),
      token_(std::move(token)),
      bookings_(job.cluster()),
      windows_(job.ranks()) {}

void Crew::start(const Job& job, const Ranks& ranks, const Address& coordinator) {
  // Kernels of different processes take turns on a GPU, so cuda ranks, which wait for each other there, are
  // threads.
  const std::size_t per_process = settings_.engine == EngineKind::kCuda ? ranks.size() : 1;
  for (std::size_t first = 0; first < ranks.size(); first += per_process) {
    if (processes_.contains(ranks[first])) continue;
    processes_[ranks[first]] = children_.start([&] {
      return run_threads({job, timeline_, bookings_, windows_, settings_.telemetry, settings_.seed, coordinator,
                          token_, settings_.flight_folder, factory_for(settings_.engine, job)},
                         std::span(ranks).subspan(first, per_process));
    });
  }
}

void Crew::dismiss(Rank rank, bool keeps_state) {
  if (const auto process = processes_.extract(rank)) children_.kill_one(process.mapped());
  if (!keeps_state) windows_.wipe(rank);
}

}  // namespace faultline::real
