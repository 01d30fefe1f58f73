#pragma once

#include <memory>
#include <optional>

#include "faultline/core/comm/placement.hpp"
#include "faultline/core/comm/schedule.hpp"
#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// For all-reduce and barrier; the other ops have one algorithm each.
enum class Algorithm { kAuto, kRing, kTree };
constexpr auto names_of(Algorithm) { return name_list("auto", "ring", "tree"); }

struct CommunicatorSettings {
  static constexpr int kMostChannels = 32;

  Algorithm algorithm = Algorithm::kAuto;
  std::optional<int> channels;  ///< absent: enough to use every NIC of the group
};

/// The one communicator of a process group. It turns calls into schedules, the same on every rank and backend.
class Communicator {
 public:
  Communicator(const Cluster& cluster, Ranks ranks, const CommunicatorSettings& settings = {});

  const Ranks& ranks() const { return ranks_; }
  int size() const { return static_cast<int>(ranks_.size()); }
  int member_of(Rank rank) const;

  /// For a send_recv, the schedule of one direction: member 0 is the sender and member 1 the receiver.
  std::unique_ptr<Schedule> schedule(const Signature& signature) const;

  /// Ring or tree.
  Algorithm all_reduce_algorithm(const Signature& signature) const;

 private:
  int channels(const Signature& signature, int per_rail) const;

  Ranks ranks_;
  Placement placement_;
  CommunicatorSettings settings_;
  Nic nic_;
};

}  // namespace faultline
