#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "faultline/config/load.hpp"
#include "stopwatch.hpp"

namespace faultline {
namespace {

constexpr Rank kCulprit = 1234;

void locate(benchmark::State& state, const char* fault) {
  const Scenario scenario = parse_scenario(
      fmt::format(
          "{{duration: 30s, cluster: {{nodes: 512}}, workload: {{parallelism: {{tp: 8, pp: 4}}, step: ["
          "{{repeat: 4, step: [{{op: compute, time: 200ms}}, {{op: all_reduce, size: 128MiB, group: tp}}]}}, "
          "{{op: send_recv, size: 16MiB, group: pp}}, {{op: all_reduce, size: 1GiB, group: dp}}]}}, "
          "faults: [{{rank: {}, at: 10s, kind: {}}}]}}",
          kCulprit, fault),
      "bench");
  for ([[maybe_unused]] auto iteration : state) {
    const Stopwatch stopwatch(scenario);
    if (!stopwatch.is_right()) {
      state.SkipWithError("the origin was not found");
      break;
    }
    state.SetIterationTime(to_seconds(stopwatch.locating_tick()));
  }
}

void five_timed_ticks(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()->Iterations(5)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(locate, H1, "stall")->Apply(five_timed_ticks);
BENCHMARK_CAPTURE(locate, H2, "mismatch")->Apply(five_timed_ticks);
BENCHMARK_CAPTURE(locate, H3, "link_drop")->Apply(five_timed_ticks);
BENCHMARK_CAPTURE(locate, S1, "throttle, factor: 1.5")->Apply(five_timed_ticks);
BENCHMARK_CAPTURE(locate, S2, "link_degrade, factor: 2")->Apply(five_timed_ticks);

}  // namespace
}  // namespace faultline
