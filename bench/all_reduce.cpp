// A 4 MiB all-reduce among four processes on loopback. The median of some hundreds counts.
#include <deque>

#include <benchmark/benchmark.h>
#include <gloo/allreduce.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

#include "faultline/config/load.hpp"
#include "faultline/core/files.hpp"
#include "faultline/real/wire/loop.hpp"
#include "faultline/real/worker/payload.hpp"
#include "faultline/runner/run/run.hpp"
#include "faultline/support/child_process.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

constexpr int kRanks = 4;
constexpr std::size_t kBytes = 4 << 20;

void host_all_reduce(benchmark::State& state) {
  const Scenario scenario = parse_scenario(
      "{duration: 3s, cluster: {nodes: 4, gpus_per_node: 1, nic: {bandwidth: 1000TB/s, latency: 10ns}},"
      " communicator: {algorithm: ring}, workload: {step: [{op: all_reduce, size: 4MiB}]}}",
      "bench");
  for ([[maybe_unused]] auto iteration : state) {
    state.SetIterationTime(to_seconds(run_scenario(scenario, {.backend = "host"}).steps.median.value()));
  }
}
BENCHMARK(host_all_reduce)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);

/// Fills, sums and checks with the host backend's own functions, so that only the communication differs.
Duration time_gloo(int rank, const std::string& folder) {
  constexpr std::uint64_t kRounds = 300;
  gloo::rendezvous::FileStore store(folder);
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, kRanks);
  context->connectFullMesh(store, device);

  std::vector<std::byte> buffer(kBytes);
  std::vector<Duration> times;
  for (std::uint64_t round = 0; round < kRounds; ++round) {
    const Duration start = machine_time();
    const real::Payload payload{{Op::kAllReduce, DataType::kUint8, {kBytes}}, {0, 1, 2, 3}, rank, round};
    payload.fill(buffer);
    gloo::AllreduceOptions options(context);
    options.setAlgorithm(gloo::AllreduceOptions::Algorithm::RING);
    options.setOutput(buffer.data(), buffer.size());
    options.setReduceFunction([](void* sum, const void* a, const void* b, std::size_t count) {
      real::add_bytes({static_cast<std::byte*>(sum), count},
                      {static_cast<const std::byte*>(sum == a ? b : a), count});
    });
    gloo::allreduce(options);
    ensure(payload.is_right(buffer), "Gloo sums rightly");
    times.push_back(machine_time() - start);
  }
  std::ranges::sort(times);
  return times[kRounds / 2];
}

void gloo_all_reduce(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    const ScratchFolder folder;
    std::deque<ChildProcess> children;
    for (int rank = 0; rank < kRanks; ++rank) {
      children.emplace_back([&] {
        replace_file(folder / "median", to_string(time_gloo(rank, folder.path())));
        return 0;
      });
    }
    std::ranges::for_each(children, &ChildProcess::wait);
    state.SetIterationTime(to_seconds(parse_duration(read_file(folder / "median", Bytes{64}))));
  }
}
BENCHMARK(gloo_all_reduce)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace faultline
