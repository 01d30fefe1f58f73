#include "faultline/core/gpu.hpp"

#include <cmath>

namespace faultline {
namespace {

/// Rates are in GB/s, and those of links are for one direction. docs/model.md gives each figure's source.
struct Preset {
  std::string_view name;
  Vendor vendor = Vendor::kNvidia;
  double tflops = 0;
  std::uint64_t memory_gibibytes = 0;
  double memory_rate = 0;
  double pcie_rate = 0;
  double port_rate = 0;
  double port_efficiency = 0;
  double relay_efficiency = 0;
  double nvls_efficiency = 0;
  double ll_rate = 0;
  double efficiency = 0;
  double fp8_speedup = 0;
  double fp4_speedup = 0;
};

// Compute efficiencies, fitted to published training runs. The MI300X is given Hopper's.
constexpr double kAmpere = 0.637;
constexpr double kHopper = 0.517;
constexpr double kBlackwell = 0.429;

// clang-format off
constexpr std::array<Preset, 11> kPresets{{
    // name       vendor           tflops  GiB  memory  pcie  port  ring  relay  nvls  ll     efficiency  fp8  fp4
    {"a100",      Vendor::kNvidia,    312,  80,   2039,   25,  300, 0.76,  0.90, 0,     87.7, kAmpere,    0,   0},
    {"h100",      Vendor::kNvidia,    989,  80,   3350,   50,  450, 0.79,  0.83, 0.85, 141,   kHopper,    2,   0},
    {"h200",      Vendor::kNvidia,    989, 141,   4800,   50,  450, 0.79,  0.83, 0.85, 141,   kHopper,    2,   0},
    {"gh200",     Vendor::kNvidia,    989,  96,   4000,   50,  450, 0.76,  0.83, 0,    141,   kHopper,    2,   0},
    {"b200",      Vendor::kNvidia,   2250, 180,   7700,   50,  900, 0.79,  0.70, 0.74, 282,   kBlackwell, 2,   4},
    {"gb200",     Vendor::kNvidia,   2500, 186,   8000,   50,  900, 0.79,  0.70, 0.74, 282,   kBlackwell, 2,   4},
    {"mi300x",    Vendor::kAmd,      1307, 192,   5300,   50,  448, 0.71,  1.00, 0,    141,   kHopper,    2,   0},
    {"a100-40gb", Vendor::kNvidia,    312,  40,   1555,   25,  300, 0.76,  0.90, 0,     87.7, kAmpere,    0,   0},
    {"h800",      Vendor::kNvidia,    989,  80,   3350,   50,  200, 0.79,  0.83, 0.85, 141,   kHopper,    2,   0},
    {"b300",      Vendor::kNvidia,   2250, 268,   7700,  100,  900, 0.79,  0.70, 0.74, 282,   kBlackwell, 2,   6},
    {"gb300",     Vendor::kNvidia,   2500, 277,   8000,  100,  900, 0.79,  0.70, 0.74, 282,   kBlackwell, 2,   6}}};
// clang-format on

// As the paper on nonuniform tensor parallelism proposes for racks of B200s.
constexpr double kBlackwellHeadroom = 0.3;

// NCCL's own figures for a ring.
constexpr Duration kNvlinkLatency = 3400ns;
constexpr Duration kLaunchLatency = 8400ns;

}  // namespace

Gpu gpu_preset(std::string_view name) {
  const Preset& preset = find_by_name(kPresets, name, "GPU");
  return {.preset = std::string(preset.name),
          .vendor = preset.vendor,
          .tflops = preset.tflops,
          .efficiency = preset.efficiency,
          .memory = {preset.memory_gibibytes << 30},
          .memory_bandwidth = {preset.memory_rate * 1e9},
          .pcie_bandwidth = {preset.pcie_rate * 1e9},
          .nvlink_bandwidth = {std::round(preset.port_rate * preset.port_efficiency) * 1e9},
          .nvlink_latency = kNvlinkLatency,
          .launch_latency = kLaunchLatency,
          .relay_efficiency = preset.relay_efficiency,
          .nvls_efficiency = preset.nvls_efficiency,
          .ll_bandwidth = {preset.ll_rate * 1e9},
          .power_headroom = preset.name.ends_with("b200") ? kBlackwellHeadroom : 0,
          .fp8_speedup = preset.fp8_speedup,
          .fp4_speedup = preset.fp4_speedup};
}

std::vector<Gpu> gpu_presets() {
  std::vector<Gpu> gpus;
  gpus.reserve(kPresets.size());
  for (const Preset& preset : kPresets) gpus.push_back(gpu_preset(preset.name));
  return gpus;
}

}  // namespace faultline
