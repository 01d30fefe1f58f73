#pragma once

#include <map>

#include "faultline/core/comm/communicator.hpp"
#include "faultline/core/job/noise.hpp"
#include "faultline/core/job/program.hpp"
#include "faultline/core/telemetry/manifest.hpp"

namespace faultline {

/// What a backend runs, as plain data: a table of communicators, some programs, and for each rank its program and
/// its communicators. It says nothing of models or of kinds of parallelism; the builders in workloads/ know those.
struct Job {
  static constexpr int kNone = -1;

  struct Binding {
    int program = kNone;  ///< for a rank that the job has lost. The others keep their numbers
    int role = 0;         ///< as in the manifest
    int replica = 0;      ///< ranks of one replica work on the same samples
  };

  Cluster cluster;
  CommunicatorSettings communicator_settings;
  std::vector<CommunicatorInfo> communicators;
  std::vector<Program> programs;
  std::vector<Binding> ranks;
  int slots = 0;
  std::vector<int> communicators_in_slots;       ///< rank by rank. Calls on a slot that holds kNone are skipped
  std::vector<std::vector<Bytes>> uneven_sizes;  ///< of each uneven all-to-all, by member
  Noise noise;
  std::optional<Pause> checkpoint;
  /// By label: for each member of a call across the network, where the software waits for each.
  std::map<std::string, Duration, std::less<>> latencies;

  int rank_count() const { return static_cast<int>(ranks.size()); }
  bool has(Rank rank) const { return ranks[rank].program != kNone; }
  Ranks members() const;
  const Program& program_of(Rank rank) const { return programs[ranks[rank].program]; }

  int communicator_of(Rank rank, int slot) const {
    return communicators_in_slots[static_cast<std::size_t>(rank) * slots + slot];
  }
  /// In the order of their ids, which is also their order in the rank's probe.
  std::vector<int> communicators_of(Rank rank) const;
  /// kNone if the rank is not in it.
  int slot_of(Rank rank, int communicator) const;

  Duration latency_of(std::string_view label) const {
    const auto known = latencies.find(label);
    return known != latencies.end() ? known->second : Duration{};
  }

  /// The job must outlive it, and stay where it is.
  Communicator communicator(int id) const {
    return communicator_among(communicators[id].ranks, communicators[id].label);
  }
  Communicator communicator_among(const Ranks& members, std::string_view label) const {
    CommunicatorSettings settings = communicator_settings;
    settings.latency_per_member = latency_of(label);
    return {cluster, members, settings};
  }

  std::unique_ptr<Schedule> schedule(const Communicator& among, const Signature& collective, int uneven,
                                     bool moves_data = false) const {
    return uneven == Collective::kEven ? among.schedule(collective, moves_data)
                                       : among.uneven_all_to_all(collective.type, uneven_sizes[uneven]);
  }

  Call call_of(Rank rank, const Exchange& exchange) const;

  /// What probes that see everything tell the analyzer once, when all ranks have joined.
  Manifest manifest(Duration period) const;
};

}  // namespace faultline
