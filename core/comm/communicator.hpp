#pragma once

#include <memory>

#include "faultline/core/comm/cost.hpp"
#include "faultline/core/comm/placement.hpp"
#include "faultline/core/comm/schedule.hpp"

namespace faultline {

/// The one communicator of a process group. It turns calls into schedules, the same on every rank and backend.
class Communicator {
 public:
  /// The cluster must outlive it.
  Communicator(const Cluster& cluster, Ranks ranks, const CommunicatorSettings& settings = {});

  const Ranks& ranks() const { return ranks_; }
  int size() const { return static_cast<int>(ranks_.size()); }
  int member_of(Rank rank) const;

  // Of a collective.
  Method method(const Signature& signature) const;
  Cost cost(const Signature& signature) const;

  /// Unless it `moves_data`, a large one may have the same traffic in fewer messages.
  std::unique_ptr<Schedule> schedule(const Signature& signature, bool moves_data = false) const;

  /// `sizes` are by member.
  std::unique_ptr<Schedule> uneven_all_to_all(DataType type, const std::vector<Bytes>& sizes) const;

  /// One direction of a send_recv: member 0 is the sender and member 1 the receiver.
  std::unique_ptr<Schedule> schedule(const Signature& signature, Rank from, Rank to) const;

 private:
  std::unique_ptr<Schedule> lay_out(const Signature& signature, const Method& method, int chunks,
                                    bool moves_data) const;

  const Cluster* cluster_;
  Ranks ranks_;
  CommunicatorSettings settings_;
};

}  // namespace faultline
