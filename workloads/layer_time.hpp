#pragma once

#include "faultline/workloads/transformer.hpp"

namespace faultline {

/// A GPU's `efficiency` is that of a whole typical layer. The arithmetic of a large product is this much better.
constexpr double kLargeProductGain = 1.35;

/// One rank's compute in one pass through a layer, in seconds.
struct LayerTime {
  double attention = 0;
  double feed_forward = 0;
  double routed_experts = 0;
  double scores = 0;  ///< the part of `attention` that works on keys and values

  double total() const { return attention + feed_forward + routed_experts; }
};

enum class Pass { kForward, kBackward };

/// The peak over BF16's; 0 if the GPU lacks that precision.
double speedup_of(Precision precision, const Gpu& gpu);
double bytes_of(Precision precision);

/// A backward pass includes what selective recomputation repeats.
LayerTime layer_time(const Stage& stage, const Gpu& gpu, bool has_experts, Pass pass);

/// Of the output layer and the loss, in seconds.
double output_time(const Stage& stage, const Gpu& gpu, Pass pass);

}  // namespace faultline
