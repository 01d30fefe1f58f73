#pragma once

#include "faultline/core/comm/communicator.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/workload/noise.hpp"
#include "faultline/core/workload/program.hpp"
#include "faultline/core/workload/roles.hpp"

namespace faultline {

/// A workload placed on a cluster: each rank's program, and one communicator for each process group it uses.
class Job {
 public:
  static constexpr int kNoCommunicator = -1;

  /// The layout must have as many ranks as the cluster. Throws InputError for a step that is too long to hold.
  Job(Cluster cluster, Workload workload, const CommunicatorSettings& settings, std::uint64_t seed,
      Losses losses = {});

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// The same job without these, whatever this one has lost.
  std::unique_ptr<Job> after(Losses losses) const {
    return std::make_unique<Job>(cluster_, workload_, settings_, seed_, std::move(losses));
  }

  /// What the user should know before it runs, such as a layout that cannot fit in GPU memory.
  std::vector<std::string> warnings() const;

  const Cluster& cluster() const { return cluster_; }
  const Workload& workload() const { return workload_; }
  const Noise& noise() const { return noise_; }
  const Remains& remains() const { return remains_; }

  /// Ranks keep their numbers when others are lost, so this counts those too.
  int ranks() const { return workload_.layout.ranks(); }
  const Ranks& members() const { return members_; }

  const Program& program_of(Rank rank) const { return programs_[role_of(rank)]; }
  const std::vector<Communicator>& communicators() const { return communicators_; }

  /// An index into `communicators()`, or kNoCommunicator where the job never calls on that kind of group, or where
  /// losses have left the rank out of it. Such calls are skipped.
  int communicator_of(Rank rank, Group group) const {
    return communicator_ids_[rank][static_cast<std::size_t>(group)];
  }

  Group group_of_communicator(int id) const { return groups_[id]; }

  Call call_of(Rank rank, const Exchange& exchange) const;

  /// What probes that see everything tell the analyzer once, when all ranks have met.
  Manifest manifest(Duration period) const;

 private:
  int role_of(Rank rank) const { return roles_.by_rank[rank]; }
  Program write_program(const Role& role) const;
  void make_communicators(Group group);

  Cluster cluster_;
  Workload workload_;
  CommunicatorSettings settings_;
  std::uint64_t seed_;
  Remains remains_;
  Ranks members_;
  Noise noise_;
  Roles roles_;
  std::vector<Program> programs_;  ///< by role
  std::vector<Communicator> communicators_;
  std::vector<Group> groups_;  ///< of each communicator
  std::vector<std::array<int, kGroupKinds>> communicator_ids_;
};

}  // namespace faultline
