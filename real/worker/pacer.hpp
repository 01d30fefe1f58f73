#pragma once

#include <atomic>

#include "faultline/core/network.hpp"
#include "faultline/faults/timeline.hpp"

namespace faultline::real {

/// Until when each link is taken, in memory that all workers forked from one process share.
class LinkReservations {
 public:
  explicit LinkReservations(const Cluster& cluster);
  LinkReservations(const LinkReservations&) = delete;
  LinkReservations& operator=(const LinkReservations&) = delete;
  ~LinkReservations();

  /// Takes the link for `length`, from `earliest` or once it is free, and returns the end.
  Duration reserve(LinkId link, Duration earliest, Duration length);

 private:
  std::span<std::atomic<std::int64_t>> taken_until_;
};

/// Stands in for the scenario's links: senders ask it when their bytes may arrive. Times are the job's.
class Pacer {
 public:
  Pacer(const Cluster& cluster, Timeline& timeline, LinkReservations& reservations)
      : network_(cluster), timeline_(timeline), reservations_(reservations) {}

  /// Of the slowest link on the way, as faults have left it; 0 while one is down.
  Bandwidth rate(Rank from, Rank to, Duration now, int channel = 0);

  /// When bytes that were ready at `ready` have crossed. The way must not be down.
  Duration reserve(Rank from, Rank to, Bytes size, Duration ready, int channel = 0);

  /// The next time at which the rate may differ.
  Duration next_change(Rank from, Rank to, Duration now) const {
    return std::min(timeline_.next_change(from, now), timeline_.next_change(to, now));
  }

 private:
  Network network_;
  Timeline& timeline_;
  LinkReservations& reservations_;
};

}  // namespace faultline::real
