#pragma once

#include <memory>

#include "faultline/core/comm/schedule_index.hpp"
#include "faultline/core/comm/signature.hpp"
#include "faultline/core/network.hpp"
#include "faultline/core/telemetry/probe.hpp"

namespace faultline::sim {

/// A member of an op, and the probe that watches it.
struct Participant {
  Rank rank = 0;
  Probe* probe = nullptr;
  int slot = 0;
};

/// What one op puts on one link.
struct Load {
  LinkId link = 0;
  double bytes = 0;  ///< at its rate while in use, over the whole op
  int connections = 0;
};

/// A schedule laid onto the network and the probes. Made once, for all ops of one signature on one communicator.
class Plan {
 public:
  /// One member's part of the op on one lane of its probe.
  struct LaneShare {
    int member = 0;
    int index = 0;  ///< in the probe
    int sending_connections = 0;
    int receiving_connections = 0;
    std::uint64_t bytes = 0;
    bool is_on_nic = false;
  };

  /// A connection's place in the hardware.
  struct Path {
    Route loads;           ///< indices into `loads()`, not LinkIds
    double inflation = 1;  ///< what its links carry for each byte of payload
    int send_lane = 0;     ///< indices into `lanes()`
    int receive_lane = 0;
  };

  Plan(std::unique_ptr<Schedule> schedule, const Signature& signature, std::vector<Participant> members,
       const Network& network);

  const Schedule& schedule() const { return *schedule_; }
  const ScheduleIndex& schedule_index() const { return schedule_index_; }
  const Signature& signature() const { return signature_; }
  int size() const { return static_cast<int>(members_.size()); }
  Rank rank_of(int member) const { return members_[member].rank; }

  const std::vector<Path>& paths() const { return paths_; }  ///< by connection
  const std::vector<Load>& loads() const { return loads_; }

  /// No rank outside the op can send over any of its links.
  bool has_own_links() const { return has_own_links_; }

  /// A connection is delayed by the worst of its links. `by_lane` may begin empty.
  void add_delays_to_lanes(const std::vector<Duration>& by_load, std::vector<Duration>& by_lane) const;

  std::uint64_t bytes_of(const Connection& connection) const {
    return connection.elements * width_of(signature_.type);
  }

  /// Of each message. The op's latency is spread over its rounds, since NCCL overlaps the hops' own.
  Duration message_latency() const { return message_latency_; }

  /// Member by member.
  const std::vector<LaneShare>& lanes() const { return lanes_; }
  int first_lane_of(int member) const { return first_lanes_[member]; }

  const Participant& participant(int member) const { return members_[member]; }

  /// The probe's own counters.
  LaneCounters& counters(int lane) const {
    const Participant& member = members_[lanes_[lane].member];
    return member.probe->lane(member.slot, lanes_[lane].index);
  }

 private:
  void spread_latency(const Network& network);
  void lay_out_routes(const Network& network);
  void lay_out_lanes(const Cluster& cluster);

  Signature signature_;
  bool has_own_links_ = true;
  std::vector<Participant> members_;
  std::vector<Load> loads_;
  std::unique_ptr<Schedule> schedule_;
  ScheduleIndex schedule_index_;
  Duration message_latency_{};
  Duration busiest_link_{};  ///< its time at its nominal rate
  std::vector<Path> paths_;
  std::vector<LaneShare> lanes_;
  std::vector<int> first_lanes_;
};

}  // namespace faultline::sim
