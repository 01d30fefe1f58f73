#include "faultline/detectors/kinds.hpp"

namespace faultline {

std::span<const DetectorKind> detector_kinds() {
  static constexpr std::array kKinds{
      DetectorKind{"faultline",
                   {.hang_after = 15s, .window = 2s, .slow_compute = 1.055, .slow_link = 1.3, .deviations = 7},
                   make_analyzer,
                   "ours: names the rank, class and component of all six classes"},
      DetectorKind{"ccl-d",
                   {.hang_after = 300s, .window = 60s, .slow_ratio = 3},
                   make_ccl_d,
                   "CCL-D's published rules for hangs and slowness",
                   0.01},
      DetectorKind{"watchdog", {.hang_after = 10min}, make_watchdog, "PyTorch's timeout, which names no rank"},
      DetectorKind{"nccl-ras",
                   {.hang_after = 60s},
                   make_nccl_ras,
                   "NCCL RAS: ranks that are dead, or behind in their count of ops"},
      DetectorKind{"greyhound",
                   {.slow_ratio = 1.1},
                   make_greyhound,
                   "Greyhound: a change in step time, then a search for the slow part"},
      DetectorKind{"c4d",
                   {.hang_after = 30s, .window = 10s, .slow_ratio = 1.5},
                   make_c4d,
                   "C4D: delays compared between pairs of ranks"},
      DetectorKind{
          "stacks", {.hang_after = 60s}, make_stack_comparison, "ranks whose stack differs from the majority's"},
      DetectorKind{"bisection",
                   {.hang_after = 60s, .round_time = 30s},
                   make_bisection,
                   "halves a hung job until the fault is isolated"},
      DetectorKind{"ccl-d-send",
                   {.hang_after = 300s, .window = 60s, .slow_ratio = 3},
                   make_ccl_d_send,
                   "CCL-D with another reading of its rate: sends alone, waits included",
                   0.01},
  };
  return kKinds;
}

}  // namespace faultline
