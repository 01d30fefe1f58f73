#include <benchmark/benchmark.h>

#include "faultline/config/load.hpp"
#include "faultline/runner/estimate/collective.hpp"
#include "faultline/runner/run/run.hpp"

namespace faultline {
namespace {

/// Five simulated seconds of Llama 3 70B on 64 ranks, with all three detectors.
void simulate(benchmark::State& state, sim::Fidelity fidelity) {
  const Scenario scenario = parse_scenario(
      "{duration: 5s, cluster: {nodes: 8}, workload: {model: llama3-70b, parallelism: {tp: 8, pp: 2}, "
      "global_batch: 16}}",
      "bench");
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(run_scenario(scenario, {.fidelity = fidelity}));
}
BENCHMARK_CAPTURE(simulate, flow, sim::Fidelity::kFlow)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(simulate, step, sim::Fidelity::kStep)->Unit(benchmark::kMillisecond);

void ring_all_reduce(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    const Platform platform = parse_platform("{cluster: {nodes: 128}, communicator: {algorithm: ring}}", "bench");
    benchmark::DoNotOptimize(time_collectives(platform, Op::kAllReduce, {Bytes{1 << 30}}));
  }
}
BENCHMARK(ring_all_reduce)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace faultline
