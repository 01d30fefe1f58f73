#pragma once

#include <span>

#include "faultline/core/units.hpp"

namespace faultline {

/// What training software, and the care taken over it, does differently: how good its kernels are, how fast its
/// host launches them, what it overlaps, and what it keeps in memory.
struct Framework {
  std::string_view name;
  double speed = 1;                 ///< of all its compute; `calibrate --step-time` fits this
  double attention_efficiency = 1;  ///< of flash attention, relative to a large matrix product
  double memory_traffic = 1;        ///< outside matrix products, over what fully fused kernels need
  Duration kernel_time{};           ///< that each kernel takes to start and to drain
  Duration launch_time{};           ///< that the host needs for a dense layer without calls, forward and backward
  double interference = 0;     ///< compute that is lost to overlapped traffic, as a share of that traffic's time
  double straggling = 0;       ///< the standard deviation of the ranks' speeds, of which the slowest decides
  Duration fabric_time{};      ///< that a GB loses on leaving a node, for each doubling of the nodes
  Duration tp_latency{};       ///< for each rank of a tensor-parallel call across nodes
  Duration zero_latency{};     ///< the same of a sharded optimizer's call that is not overlapped
  Duration sync_time{};        ///< that a step waits for the last of its hosts, for each doubling of the nodes
  double selective_share = 0;  ///< of the forward pass that selective recomputation repeats; 0 is attention alone
  double activation_memory = 1;  ///< a factor on it; `calibrate --peak-memory` fits this
  double memory_slack = 0.12;    ///< that its allocator holds beyond the tensors, as a share of those
  double error = 0;              ///< the standard deviation of the logarithm of a plain job's step
  bool flash_attention = true;
  bool fused_layers = true;  ///< norms and activations keep nothing but their inputs
  bool fused_loss = true;
  bool overlaps_dp = true;
  bool overlaps_zero = true;     ///< the traffic of an optimizer that is sharded
  bool overlaps_sends = false;   ///< of an interleaved pipeline
  bool balances_stages = false;  ///< by their cost, with the output layer counted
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
