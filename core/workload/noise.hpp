#pragma once

#include "faultline/core/workload/program.hpp"

namespace faultline {

/// A job's healthy variation, as a pure function of the seed.
class Noise {
 public:
  Noise(const Workload& workload, std::uint64_t seed);

  /// By how much this rank's compute is longer than nominal.
  double pace(Rank rank, std::uint64_t step, const Compute& compute) const;

  /// The time from a rank's garbage collection number `pauses_so_far` to its next; kNever without any.
  Duration time_to_gc_pause(Rank rank, std::uint64_t pauses_so_far) const;
  Duration gc_pause() const { return settings_.gc_pause ? settings_.gc_pause->takes : 0s; }

  /// A NIC's noise is constant for this long.
  static constexpr Duration kNetworkInterval = 1s;

  bool has_network_noise() const { return settings_.network > 0; }

  /// By how much a message that this NIC sends in its nth interval is longer on the wire than on a quiet network.
  double wire_factor(int nic, std::int64_t interval) const;

  /// How far it is into an interval at time 0, so that NICs change at different moments.
  Duration network_phase(int nic) const { return scaled(kNetworkInterval, network_.uniform(nic)); }

 private:
  NoiseSettings settings_;
  Layout layout_;
  RandomStream jitter_;
  RandomStream gpu_spread_;
  RandomStream imbalance_;
  RandomStream gc_;
  RandomStream network_;
};

}  // namespace faultline
