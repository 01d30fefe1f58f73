#pragma once

#include <span>

#include "faultline/core/units.hpp"

namespace faultline {

/// What training software does differently: how good its kernels are, and what it overlaps.
struct Framework {
  std::string_view name;
  double speed = 1;                 ///< of all its compute; `calibrate --step-time` fits this
  double attention_efficiency = 1;  ///< of flash attention, relative to a large matrix product
  double memory_traffic = 1;        ///< outside matrix products, over what fully fused kernels need
  Duration kernel_time{};           ///< that each kernel takes to start and to drain
  double interference = 0;     ///< compute that is lost to overlapped traffic, as a share of that traffic's time
  double selective_share = 0;  ///< of the forward pass that selective recomputation repeats; 0 is attention alone
  bool flash_attention = true;
  bool overlaps_dp = true;
  bool merges_dispatch = false;  ///< a token crosses to each node once, however many of its experts are there

  // The defaults of the workload's keys.
  double tp_overlap = 0;
  double ep_overlap = 0;
  bool sequence_parallel = true;

  bool operator==(const Framework&) const = default;
};

/// The first is the default.
std::span<const Framework> framework_presets();

}  // namespace faultline
