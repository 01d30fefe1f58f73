#pragma once

#include "faultline/core/recovery.hpp"
#include "faultline/core/setting.hpp"
#include "faultline/recovery/suspicion.hpp"
#include "faultline/workloads/layout.hpp"

namespace faultline {

/// The hardware of a job that is under repair, and that no spare stands in for.
struct MissingHardware {
  const Cluster& cluster;
  const Layout& layout;
  std::vector<int> nodes;
  Ranks gpus;  ///< only under a policy that `takes_single_gpus`

  /// The replicas that have a rank on one of the nodes or among `also`.
  std::vector<int> replicas_hit(const Ranks& also = {}) const;
};

/// What to do about a fault. Each is one file in policies/, and one line in policies.inc.
struct Policy {
  std::string_view name;
  std::string_view meaning;
  std::vector<Setting> settings;
  bool keeps_state = false;        ///< survivors go on from their own weights, rather than from a checkpoint
  bool takes_single_gpus = false;  ///< a bad GPU goes to repair without its node
  /// What the job goes on without. Null if it must wait for spares.
  Losses (*losses)(const MissingHardware& missing, const SettingValues& settings) = nullptr;
  /// Null if it acts on every diagnosis.
  bool (*acts_on)(const Suspicion& suspicion, const SettingValues& settings) = nullptr;
  /// Why it is of no use on a cluster; empty if it is.
  std::string_view (*warning)(const Cluster& cluster) = nullptr;
};

/// The first is the default.
std::span<const Policy> policies();

}  // namespace faultline
