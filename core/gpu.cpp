#include "faultline/core/gpu.hpp"

#include "faultline/core/names.hpp"

namespace faultline {
namespace {

struct Preset {
  std::string_view name;
  double tflops;
  double port_gigabytes_per_second;  // in each direction
};

// The vendors' nominal figures. For mi300x, the port is its seven xGMI links together.
constexpr std::array<Preset, 7> kPresets{{{"a100", 312, 300},
                                          {"h100", 989, 450},
                                          {"h200", 989, 450},
                                          {"gh200", 989, 450},
                                          {"b200", 2250, 900},
                                          {"gb200", 2500, 900},
                                          {"mi300x", 1307, 448}}};

// Assumptions, the same for every preset, that no measurement has been fitted to.
constexpr double kComputeEfficiency = 0.6;
constexpr double kPortEfficiency = 0.8;
constexpr Duration kNvlinkLatency = 2us;

}  // namespace

Gpu gpu_preset(std::string_view name) {
  const Preset& preset = find_by_name(kPresets, name, "GPU");
  return {.preset = std::string(preset.name),
          .tflops = preset.tflops,
          .efficiency = kComputeEfficiency,
          .nvlink_bandwidth = {preset.port_gigabytes_per_second * 1e9 * kPortEfficiency},
          .nvlink_latency = kNvlinkLatency};
}

}  // namespace faultline
