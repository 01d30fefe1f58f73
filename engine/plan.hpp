#pragma once

#include <memory>

#include "faultline/core/comm/schedule_index.hpp"
#include "faultline/core/comm/signature.hpp"
#include "faultline/core/network.hpp"

namespace faultline::engine {

/// What one op puts on one link.
struct Load {
  LinkId link = 0;
  Network::Kind kind = Network::Kind::kNvlink;
  Bandwidth nominal;
  double bytes = 0;  ///< at its rate while in use, over the whole op
  int connections = 0;
};

/// A schedule laid onto the network, and onto the lanes of its members' probes. It serves all ops of one signature
/// among those ranks, and among any others that sit alike in the hardware.
class Plan {
 public:
  static constexpr int kManyPeers = -1;

  /// One member's part of the op on one lane of its probe.
  struct LaneShare {
    int member = 0;
    int channel = 0;
    int peer = kManyPeers;  ///< a member
    Transport transport = Transport::kNic;
    int sending_connections = 0;
    int receiving_connections = 0;
    std::uint64_t bytes = 0;
  };

  /// A connection's place in the hardware.
  struct Path {
    Route loads;           ///< indices into `loads()`, not LinkIds
    double inflation = 1;  ///< what its links carry for each byte of payload
    int send_lane = 0;     ///< indices into `lanes()`
    int receive_lane = 0;
  };

  Plan(std::unique_ptr<Schedule> schedule, const Signature& signature, std::vector<Rank> ranks,
       const Network& network);

  const Schedule& schedule() const { return *schedule_; }
  const ScheduleIndex& schedule_index() const { return schedule_index_; }
  const Signature& signature() const { return signature_; }
  int size() const { return static_cast<int>(ranks_.size()); }
  Rank rank_of(int member) const { return ranks_[member]; }

  const std::vector<Path>& paths() const { return paths_; }  ///< by connection
  const std::vector<Load>& loads() const { return loads_; }

  /// By load: the link that stands in its place for other ranks that sit alike.
  std::vector<LinkId> links_among(std::span<const Rank> ranks, const Network& network) const;

  /// The round that is under way when that fraction is done. The margin keeps a round's own start in it.
  int round_at(double progress) const {
    return std::clamp(static_cast<int>(progress * schedule_->rounds() + 1e-6), 0, schedule_->rounds() - 1);
  }

  std::uint64_t bytes_of(const Connection& connection) const {
    return connection.elements * width_of(signature_.type);
  }

  /// Of each message. The op's latency is spread over its rounds, since NCCL overlaps the hops' own.
  Duration message_latency() const { return message_latency_; }

  /// Member by member.
  const std::vector<LaneShare>& lanes() const { return lanes_; }
  int first_lane_of(int member) const { return first_lanes_[member]; }

 private:
  void spread_latency();
  void lay_out_routes(const Network& network);
  void lay_out_lanes(const Cluster& cluster);

  Signature signature_;
  std::vector<Rank> ranks_;
  std::vector<Load> loads_;
  std::unique_ptr<Schedule> schedule_;
  ScheduleIndex schedule_index_;
  Duration message_latency_{};
  Duration busiest_link_{};  ///< its time at its nominal rate
  std::vector<Path> paths_;
  std::vector<LaneShare> lanes_;
  std::vector<int> first_lanes_;
};

}  // namespace faultline::engine
