#pragma once

#include "faultline/core/cluster.hpp"
#include "faultline/recovery/settings.hpp"
#include "faultline/recovery/suspicion.hpp"
#include "faultline/workloads/losses.hpp"

namespace faultline {

struct RecoveryPlan {
  std::string_view policy;  ///< the one that it comes to, which may be a simpler one than was asked for
  bool restarts = false;
  Ranks evicted;
  Ranks renewed;
  Ranks suspects;           ///< those that it acts on
  bool hands_over = false;  ///< the renewed ranks are only slow, and their state can be read before they go
};

/// A job's nodes, its spares, those under repair, and which ranks have lost their state. It is the one place that
/// decides a recovery, for runs and for studies.
class NodePool {
 public:
  /// All three must outlive it.
  NodePool(const Cluster& cluster, const Workload& workload, const RecoverySettings& settings);

  /// For all that is known at one time, since faults that each leave a peer to copy from may together leave none.
  /// Nothing, if the job is better left alone. What is taken out comes back at `repaired_at`.
  std::optional<RecoveryPlan> recover(const std::vector<Suspicion>& suspicions, Duration repaired_at);

  /// For hardware that the job is not using, which goes without stopping anybody.
  void send_to_repair(const Suspicion& suspicion, Duration repaired_at) { treat(suspicion, repaired_at); }

  void note_lost_state(const Ranks& ranks) { stateless_ = united(stateless_, ranks); }
  /// The job has gone on, so all of its ranks have their state again.
  void note_whole_state() { stateless_.clear(); }
  bool is_state_lost() const { return !survives_elsewhere(stateless_, losses_.replicas); }

  /// For how long a restart, or any other change, stops the job.
  Duration pause_for(bool restarts) const {
    return restarts && !loads_from_memory() ? settings_.restart_time : reconfiguration();
  }

  Duration next_repair() const;
  /// Says whether the job has got anything back.
  bool finish_repairs(Duration now);

  bool can_run() const;
  bool uses(Rank rank) const;
  const Losses& losses() const { return losses_; }
  int most_spares_in_use() const { return most_spares_in_use_; }

 private:
  struct Outage {
    int node = 0;
    Rank gpu = kNoRank;  ///< if the rest of the node goes on
    Duration until{};
    bool is_filled = false;  ///< by a spare
  };

  /// Whether each of the ranks has a whole tensor-parallel group with the same parameters in another replica.
  bool survives_elsewhere(const Ranks& ranks, const std::vector<int>& lost_replicas) const;

  bool loads_from_memory() const;

  /// Of every change but a restart: `reconfigure_time`, or longer if the state takes longer to copy.
  Duration reconfiguration() const;

  std::optional<RecoveryPlan> treat(const Suspicion& suspicion, Duration repaired_at);
  std::optional<RecoveryPlan> take_out(const Suspicion& suspicion, Duration repaired_at);
  bool is_out(int node, Rank gpu) const;

  void fill_holes();
  void count_losses();

  const Cluster& cluster_;
  const Workload& workload_;
  const RecoverySettings& settings_;
  std::vector<Outage> outages_;
  int holes_ = 0;
  int most_spares_in_use_ = 0;
  Losses losses_;
  Ranks stateless_;  ///< since the job last ran
};

}  // namespace faultline
