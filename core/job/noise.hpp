#pragma once

#include <memory>
#include <vector>

#include "faultline/core/job/program.hpp"

namespace faultline {

/// Something that recurs and takes a while.
struct Pause {
  Duration every{};
  Duration takes{};
};

/// Rank 0 evaluates or logs by itself, and the job does not mark that.
struct LoneWork {
  int every = 1;  ///< steps
  double factor = 1;
};

/// Healthy variation. The fractions are standard deviations of compute time, but for `network`.
struct NoiseSettings {
  double jitter = 0.01;
  double gpu_spread = 0;
  double sequence_imbalance = 0;
  std::optional<Pause> gc_pause;
  double network = 0;           ///< of the time on the wire
  double expert_imbalance = 0;  ///< of one expert's load
  bool has_long_tail = false;   ///< of `sequence_imbalance`
  std::optional<LoneWork> lone_work;
};

/// How long each pass of a traced job took against its mean: by traced rank, step and pass.
using RecordedPaces = std::vector<std::vector<std::vector<float>>>;

/// A job's healthy variation, as a pure function of the seed.
class Noise {
 public:
  explicit Noise(const NoiseSettings& settings = {}, std::uint64_t seed = 0);

  /// Ranks beyond the traced ones repeat them, each copy from another step on.
  void follow(std::shared_ptr<const RecordedPaces> paces) { recorded_ = std::move(paces); }

  /// Some ranks in one step, with what their draws there have in common.
  struct Crew {
    std::vector<Rank> ranks;
    std::vector<int> replicas;
    std::uint64_t step = 0;
    std::vector<double> gpu_paces;
    std::vector<std::uint64_t> jitter_prefixes;
  };

  /// Fills in the rest of it.
  void begin_step(Crew& crew, std::uint64_t step) const;

  /// By how much each one's compute is longer than nominal.
  void draw_paces(const Crew& crew, const Compute& compute, double* paces) const;

  /// The tokens that a rank's experts get in one pass, over an even share.
  double expert_load(Rank rank, std::uint64_t step, const RoutedTokens& tokens) const;
  bool has_expert_imbalance() const { return settings_.expert_imbalance > 0; }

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
  RandomStream jitter_;
  RandomStream gpu_spread_;
  RandomStream imbalance_;
  RandomStream gc_;
  RandomStream network_;
  std::shared_ptr<const RecordedPaces> recorded_;
};

}  // namespace faultline
