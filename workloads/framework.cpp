#include "faultline/workloads/framework.hpp"

#include <array>

namespace faultline {

std::span<const Framework> framework_presets() {
  // results/training.md says which figures are fitted, and to what.
  static constexpr Duration kKernelTime = 9900ns;
  static constexpr double kInterference = 0.085;
  static constexpr double kStraggling = 0.0089;
  static constexpr Duration kLaunchTime = 3020us;
  static constexpr std::array kPresets{Framework{.name = "ordinary",
                                                 .attention_efficiency = 0.633,
                                                 .memory_traffic = 3,
                                                 .kernel_time = kKernelTime,
                                                 .launch_time = kLaunchTime,
                                                 .interference = kInterference,
                                                 .straggling = kStraggling,
                                                 .fabric_time = 643us,
                                                 .tp_latency = 104us,
                                                 .zero_latency = 29600ns,
                                                 .sync_time = 9ms,
                                                 .error = 0.1,
                                                 .fused_layers = false,
                                                 .fused_loss = false,
                                                 .overlaps_zero = false,
                                                 .balances_stages = true,
                                                 .tp_overlap = 0.143},
                                       Framework{.name = "megatron",
                                                 .attention_efficiency = 0.836,
                                                 .memory_traffic = 1.29,
                                                 .kernel_time = kKernelTime,
                                                 .launch_time = 1ms,
                                                 .interference = kInterference,
                                                 .straggling = kStraggling,
                                                 .memory_slack = 0.04,
                                                 .error = 0.1,
                                                 .overlaps_sends = true,
                                                 .merges_dispatch = true,
                                                 .tp_overlap = 0.6,
                                                 .ep_overlap = 0.19},
                                       Framework{.name = "megatron-2021",
                                                 .memory_traffic = 1.1,
                                                 .kernel_time = kKernelTime,
                                                 .launch_time = kLaunchTime,
                                                 .interference = kInterference,
                                                 .straggling = kStraggling,
                                                 .error = 0.1,
                                                 .flash_attention = false,
                                                 .overlaps_dp = false,
                                                 .sequence_parallel = false},
                                       Framework{.name = "torchtitan",
                                                 .attention_efficiency = 0.33,
                                                 .memory_traffic = 1.11,
                                                 .kernel_time = kKernelTime,
                                                 .launch_time = kLaunchTime,
                                                 .interference = kInterference,
                                                 .straggling = kStraggling,
                                                 .selective_share = 0.35,
                                                 .error = 0.1,
                                                 .fused_loss = false,
                                                 .tp_overlap = 0.6},
                                       Framework{.name = "fsdp1",
                                                 .attention_efficiency = 0.293,
                                                 .memory_traffic = 1.74,
                                                 .kernel_time = kKernelTime,
                                                 .launch_time = kLaunchTime,
                                                 .interference = kInterference,
                                                 .straggling = kStraggling,
                                                 .selective_share = 0.5,
                                                 .error = 0.1,
                                                 .fused_layers = false,
                                                 .fused_loss = false}};
  return kPresets;
}

}  // namespace faultline
