#include "faultline/core/telemetry/probe.hpp"

#include <thread>

#include <benchmark/benchmark.h>

#include "faultline/real/wire/loop.hpp"
#include "real/fake_nccl.hpp"

namespace faultline {
namespace {

/// All events of one blocking all-reduce among four ranks: five of the call, and five of each of its 12 messages.
template <class Clock>
void probe_all_reduce(benchmark::State& state, const Clock& now) {
  constexpr int kMessages = 12;
  Probe probe(0);
  const int slot = probe.add_communicator(0);
  const Call call{{Op::kAllReduce, DataType::kFloat32, {4 << 20}}};
  for ([[maybe_unused]] auto iteration : state) {
    probe.issue(slot, call.signature, now());
    probe.enter(slot, call, now());
    probe.begin_waiting(slot, now());
    for (int message = 0; message < kMessages; ++message) {
      LaneCounters& out = probe.lane(slot, probe.lane_index(slot, message % 2, 1, Transport::kNic));
      LaneCounters& in = probe.lane(slot, probe.lane_index(slot, message % 2, 3, Transport::kNic));
      out += {.sends_posted = 1, .gpu_wait = now()};
      ++in.receives_posted;
      out += {.sends_started = 1, .peer_wait = now()};
      out += {.sends_done = 1, .bytes_sent = 1, .wire = now()};
      ++in.receives_done;
      benchmark::DoNotOptimize(out);
      out = {};
    }
    probe.complete(slot, now());
    probe.begin_host_work(now());
  }
  state.counters["events"] = 5 + 5 * kMessages;
}

void probe_collective(benchmark::State& state) {
  Duration time{};
  probe_all_reduce(state, [&] { return ++time; });
}
BENCHMARK(probe_collective);

void probe_with_clock(benchmark::State& state) { probe_all_reduce(state, machine_time); }
BENCHMARK(probe_with_clock);

/// With pauses that are not timed, as no GPU runs collectives fast enough to overrun the plugin's reporter.
void plugin_collective(benchmark::State& state) {
  constexpr int kBurst = 2000;
  // Nothing can listen on port 0.
  setenv("FAULTLINE_ADDRESS", "127.0.0.1:0", 1);
  FakeNcclV5 nccl(PLUGIN, 1, "world", 4, 0);
  for ([[maybe_unused]] auto iteration : state) {
    const Duration start = machine_time();
    for (int i = 0; i < kBurst; ++i) nccl.run(nccl.enqueue("AllReduce", 1 << 20), true);
    state.SetIterationTime(to_seconds(machine_time() - start) / kBurst);
    std::this_thread::sleep_for(20ms);
  }
  state.counters["events"] = FakeNcclV5::kCallbacksInACollective;
}
BENCHMARK(plugin_collective)->UseManualTime()->Iterations(50);

}  // namespace
}  // namespace faultline
