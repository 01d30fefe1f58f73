#pragma once

#include "faultline/core/job/job.hpp"
#include "faultline/core/job/step_log.hpp"

namespace faultline {

/// How much faster the survivors of a tensor-parallel group can be made to run. Powers are multiples of TDP.
struct PowerBoost {
  double gpu_power = 1;
  double rack_power = 1;  ///< the mean over all GPUs of a rack, dead ones included
  int rack_gpus = 1;
  double exponent = 0.5;  ///< speed goes as this power of the power

  double speedup(int degree, int full_degree) const;
};

/// What a job goes on without.
struct Losses {
  std::vector<int> replicas;  ///< sorted
  Ranks gpus;                 ///< each lowers the degree of its tensor-parallel group; none is in a lost replica
  PowerBoost boost;

  bool empty() const { return replicas.empty() && gpus.empty(); }
};

/// What is done to a job to get it going again. Its communicators are aborted first.
struct Intervention {
  Ranks evicted;               ///< their hardware is swapped, or left out
  Ranks renewed;               ///< their processes are ended
  bool restarts = false;       ///< all processes are, and the job goes back to a checkpoint
  Losses losses;               ///< all that it is without from now on
  Duration wait{};             ///< for spares and a restart; kNever if the job cannot go on
  Duration reconfiguration{};  ///< what a simulation adds to that, and a real backend takes by itself
  bool hands_over = false;     ///< the renewed ranks are only slow, and their state can be read before they go
};

/// Watches a job on behalf of its owner. Times are the run's.
///
/// Recovery stops the job, rebuilds its communicators on the remaining ranks, and restarts the detectors. Each
/// such period is an epoch.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  /// Asked after each tick of the analyzer.
  virtual std::optional<Intervention> decide(Duration now) = 0;

  /// Tells of the steps of the epoch that ends. Returns the number of steps in the state that it goes on from.
  virtual std::uint64_t halt(const std::vector<Step>& steps, Duration now) = 0;

  /// A new epoch begins. Returns the job in its new shape, which is valid until the next.
  virtual const Job& resume(Duration now) = 0;
};

}  // namespace faultline
