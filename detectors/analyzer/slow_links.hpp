#pragma once

#include <map>

#include "faultline/detectors/analyzer/edge_test.hpp"
#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/analyzer/lane_census.hpp"
#include "faultline/detectors/analyzer/link_blame.hpp"
#include "faultline/detectors/detector.hpp"

namespace faultline::analyzer {

/// S2: ports, nodes and switches whose messages spend too long on the wire, or whose links keep going down.
/// Edges are judged over whole steps, so that the job's own contention is the same in each observation.
class SlowLinks {
 public:
  SlowLinks(const JobView& view, const DetectorSettings& settings, Duration hang_after);

  /// Before the view is updated with that report.
  void observe(const Report& report, Duration now);
  Findings find(Duration now);

 private:
  /// One communicator's traffic from one rank to another, on all channels.
  struct Watched {
    int communicator = 0;
    Rank from = 0;
    Rank to = 0;
    Transport transport = Transport::kNic;
    Sent sent;  ///< since `started_at`
    Duration started_at{};
    std::uint64_t path_kind = 0;
    EdgeTest test;
    // Of the last observation: when it began, and the rate that it proves its ports to have at least.
    Duration observed_from{-1};
    std::array<int, 2> lanes{};  ///< that shared its sender's port, and its receiver's
    double port_rate = 0;
    double bytes_per_second = 0;
    double neighbours = 1;     ///< how much other ranks' traffic could slow it
    double sharing = 1;        ///< the same with its own rank's other communicators
    bool feels_ports = false;  ///< its time is set by its ports, not by latency or an uplink

    /// The same for edges that carry like messages over like paths, and so should cost the same.
    std::uint64_t cohort() const;
  };

  using Crowd = LaneCensus::Crowd;

  struct Flapping {
    std::uint64_t outages = 0;  ///< in this episode
    Duration first_at{};
    Duration last_at{};

    Duration patience() const;
  };

  Watched watch(int communicator, Rank from, const Lane& lane) const;
  void count_traffic(const Report& report);
  void count_outages(const Report& report, Duration now);
  void prefetch_after(Rank from) const;
  void close_observations(bool whole_step, Duration now);
  EdgeTest::Context context_of(Rank from, const Watched& edge, const Crowd& crowd) const;
  void find_on(Transport transport, Duration now, Findings& findings) const;
  void count_lanes(Watched& edge);
  bool crosses_thin_uplink(Rank from, const Watched& edge) const;
  std::set<Port> healthy_ports(Transport transport, Duration since) const;

  const JobView& view_;
  Duration shortest_window_;
  Duration hang_after_;
  double slow_link_;
  LaneCensus census_;
  std::vector<std::vector<Watched>> edges_;  ///< by sender
  std::vector<int> ranks_on_nic_;
  Ranks suspected_senders_;
  std::map<std::pair<Transport, Rank>, Flapping> flapping_;
  std::map<std::pair<Transport, Rank>, Duration> down_since_;
  Ranks reported_;  ///< at the last tick
  std::uint64_t steps_ = 0;
  std::uint64_t steps_at_close_ = 0;
  Duration looked_at_{};
  std::array<Duration, 2> closes_{};  ///< when the last two whole steps were closed, the older first
};

}  // namespace faultline::analyzer
