#include "faultline/real/worker_pool.hpp"

#include <atomic>
#include <csignal>
#include <thread>

#include <unistd.h>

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

WorkerPool::WorkerPool(const Job& job, const Timeline& timeline, ExecutionSettings settings, std::string token)
    : timeline_(timeline),
      settings_(std::move(settings)),
      token_(std::move(token)),
      reservations_(job.cluster),
      windows_(job.rank_count()) {}

void WorkerPool::start(const DescribedJob& job, const Ranks& ranks, const Address& coordinator) {
  // Kernels of different processes take turns on a GPU, so cuda ranks, which wait for each other there, are
  // threads.
  const std::size_t per_process = settings_.engine == EngineKind::kCuda ? ranks.size() : 1;
  for (std::size_t first = 0; first < ranks.size(); first += per_process) {
    if (processes_.contains(ranks[first])) continue;
    processes_.try_emplace(ranks[first], [&] {
      // The parent's files and sockets stay the parent's, and Ctrl-C is its to handle.
      close_files_from(STDERR_FILENO + 1);
      dup2(STDERR_FILENO, STDOUT_FILENO);
      for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_IGN);
      return run_threads({job, timeline_, reservations_, windows_, settings_.telemetry, settings_.seed,
                          coordinator, token_, settings_.flight_folder, factory_for(settings_.engine, job.job())},
                         std::span(ranks).subspan(first, per_process));
    });
  }
}

void WorkerPool::stop(Rank rank, bool keeps_state) {
  processes_.erase(rank);
  if (!keeps_state) windows_.wipe(rank);
}

bool WorkerPool::any_failed() {
  return std::ranges::any_of(processes_,
                             [](auto& entry) { return entry.second.ending().value_or(ExitCause{}).status != 0; });
}

void WorkerPool::wait_for_all(Duration grace) {
  for (const auto& [rank, process] : processes_) process.send_signal(SIGCONT);
  const Duration deadline = machine_time() + grace;
  for (auto& [rank, process] : processes_) {
    while (!process.ending() && machine_time() < deadline) std::this_thread::sleep_for(5ms);
  }
}

}  // namespace faultline::real
