#include "faultline/workloads/framework.hpp"

#include <array>

namespace faultline {

std::span<const Framework> framework_presets() {
  // results/training.md says which figures are fitted, and to what.
  static constexpr Duration kKernelTime = 7270ns;
  static constexpr double kInterference = 0.163;
  static constexpr std::array kPresets{Framework{.name = "megatron",
                                                 .attention_efficiency = 0.857,
                                                 .memory_traffic = 1.63,
                                                 .kernel_time = kKernelTime,

                                                 .interference = kInterference,
                                                 .merges_dispatch = true,
                                                 .tp_overlap = 0.6,
                                                 .ep_overlap = 0.35},
                                       Framework{.name = "megatron-2021",
                                                 .memory_traffic = 1.28,
                                                 .kernel_time = kKernelTime,

                                                 .interference = kInterference,
                                                 .flash_attention = false,
                                                 .overlaps_dp = false,
                                                 .sequence_parallel = false},
                                       Framework{.name = "torchtitan",
                                                 .attention_efficiency = 0.316,
                                                 .memory_traffic = 1.31,
                                                 .kernel_time = kKernelTime,

                                                 .interference = kInterference,
                                                 .selective_share = 0.35,
                                                 .tp_overlap = 0.6},
                                       Framework{.name = "fsdp1",
                                                 .attention_efficiency = 0.282,
                                                 .memory_traffic = 2.25,
                                                 .kernel_time = kKernelTime,

                                                 .interference = kInterference,
                                                 .selective_share = 0.5}};
  return kPresets;
}

}  // namespace faultline
