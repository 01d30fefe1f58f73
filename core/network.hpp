#pragma once

#include <functional>
#include <span>
#include <vector>

#include "faultline/core/cluster.hpp"

namespace faultline {

/// One direction of an NVLink port, of a NIC or of a leaf switch's way to the spine, or a rank's way through its
/// host.
using LinkId = int;

class Route {
 public:
  void add(LinkId link) { links_[size_++] = link; }
  const LinkId* begin() const { return links_.data(); }
  const LinkId* end() const { return links_.data() + size_; }

 private:
  std::array<LinkId, 5> links_{};
  int size_ = 0;
};

/// The cluster as links, with what faults have left of each. NVLink switches and the spine never block.
class Network {
 public:
  explicit Network(const Cluster& cluster);

  const Cluster& cluster() const { return cluster_; }
  int links() const { return static_cast<int>(shares_.size()); }

  /// With ECMP, each channel between two ranks is a flow of its own.
  Route route(Rank from, Rank to, int channel) const;

  /// Outbound and inbound.
  std::array<LinkId, 2> port_links(Rank rank, Transport transport) const;
  std::vector<LinkId> uplinks(int leaf) const;

  /// What a link belongs to, which decides how much of it a protocol can use.
  enum class Kind { kNvlink, kNic, kUplink, kStaging };
  Kind kind_of(LinkId link) const;

  Bandwidth nominal(LinkId link) const;
  double share(LinkId link) const { return shares_[link]; }
  Bandwidth capacity(LinkId link) const { return {nominal(link).bytes_per_second * shares_[link]}; }
  bool is_down(LinkId link) const { return shares_[link] == 0; }

  /// Says whether that was a change.
  bool set_share(LinkId link, double share);

  /// Whoever sends over a link says so, and the listener hears of it if a fault has hit that link.
  void note_use(LinkId link) const {
    if (shares_[link] < 1 && on_impaired_use_) on_impaired_use_(link);
  }
  void on_impaired_use(std::function<void(LinkId)> listener) { on_impaired_use_ = std::move(listener); }

 private:
  LinkId uplink(int leaf, int spine) const { return first_uplink_ + 2 * (leaf * spines_ + spine); }

  Cluster cluster_;
  int spines_;  ///< adaptive routing pools a leaf's links into one
  LinkId first_nic_link_;
  LinkId first_uplink_;
  LinkId first_staging_link_;
  std::vector<double> shares_;
  std::function<void(LinkId)> on_impaired_use_;
};

}  // namespace faultline
