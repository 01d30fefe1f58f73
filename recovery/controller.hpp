#pragma once

#include <functional>

#include "faultline/core/recovery.hpp"
#include "faultline/recovery/node_pool.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline {

struct Recovery {
  std::string_view policy;  ///< as in RecoveryPlan, "rejoin" when repaired hardware comes back, or "own"
  Ranks ranks;              ///< as diagnosed
  Duration at{};
  std::optional<Duration> resumed_at;
  std::uint64_t steps_lost = 0;
  double batch_share = 1;  ///< from then on
  bool lacks_spares = false;
  bool is_loss_known = true;  ///< not if a script has gone on from weights that it never had
};

/// The detector that a policy acts on, and whoever else must hear of a new epoch.
struct DetectorLink {
  std::function<const std::vector<Diagnosis>&()> diagnoses;  ///< of this epoch
  std::function<void()> end_epoch;
  std::function<void(const Job& job, Duration now)> start_epoch;
};

/// Carries out in one run what the node pool decides. It sees one detector's diagnoses, and never the faults.
class RecoveryController final : public Supervisor {
 public:
  /// The job and the settings must outlive it.
  RecoveryController(const DescribedJob& job, const RecoverySettings& settings, DetectorLink detector);

  std::optional<Intervention> decide(Duration now) override;
  std::uint64_t halt(const std::vector<Step>& steps, Duration now) override;
  const Job& resume(Duration now) override;

  const std::vector<Recovery>& recoveries() const { return recoveries_; }

 private:
  bool take_back_repaired(Duration now);
  std::vector<Suspicion> suspicions() const;

  const DescribedJob& job_;
  const RecoverySettings& settings_;
  DetectorLink detector_;
  NodePool nodes_;
  std::unique_ptr<DescribedJob> reshaped_;
  std::vector<Recovery> recoveries_;
  bool restarts_ = false;
  std::uint64_t steps_ = 0;
  std::uint64_t saved_steps_ = 0;
};

}  // namespace faultline
