#pragma once

#include <functional>
#include <span>
#include <vector>

#include "faultline/core/cluster.hpp"

namespace faultline {

/// One direction of an NVLink port, of a NIC, or of a leaf switch's way to the spine.
using LinkId = int;

class Route {
 public:
  void add(LinkId link) { links_[size_++] = link; }
  const LinkId* begin() const { return links_.data(); }
  const LinkId* end() const { return links_.data() + size_; }

 private:
  std::array<LinkId, 4> links_{};
  int size_ = 0;
};

/// The cluster as links, with what faults have left of each. NVLink switches and the spine never block.
class Network {
 public:
  explicit Network(const Cluster& cluster);

  const Cluster& cluster() const { return cluster_; }
  int links() const { return static_cast<int>(shares_.size()); }

  Route route(Rank from, Rank to) const;

  /// Outbound and inbound.
  std::array<LinkId, 2> port_links(Rank rank, Transport transport) const;
  std::array<LinkId, 2> uplinks(int leaf) const {
    return {first_uplink_ + 2 * leaf, first_uplink_ + 2 * leaf + 1};
  }

  Bandwidth nominal(LinkId link) const;
  double share(LinkId link) const { return shares_[link]; }
  Bandwidth capacity(LinkId link) const { return {nominal(link).bytes_per_second * shares_[link]}; }
  bool is_down(LinkId link) const { return shares_[link] == 0; }

  /// Says whether that was a change.
  bool set_share(LinkId link, double share);

  /// Grows with each change of any share.
  std::uint64_t version() const { return version_; }

  /// Whoever sends over a link says so, and the listener hears of it if a fault has hit that link.
  void note_use(LinkId link) const {
    if (shares_[link] < 1 && on_impaired_use_) on_impaired_use_(link);
  }
  void on_impaired_use(std::function<void(LinkId)> listener) { on_impaired_use_ = std::move(listener); }

 private:
  Cluster cluster_;
  LinkId first_nic_link_;
  LinkId first_uplink_;
  std::vector<double> shares_;
  std::uint64_t version_ = 1;
  std::function<void(LinkId)> on_impaired_use_;
};

}  // namespace faultline
