#pragma once

#include <unordered_map>

#include "faultline/faults/timeline.hpp"
#include "faultline/real/wire/channel.hpp"

namespace faultline::real {

/// Throws InputError for a fault that cannot be made to happen in a PyTorch job.
void require_injectable(const std::vector<Fault>& faults, const Cluster& cluster);

/// Tells the injector in each rank of a PyTorch job what is wrong with it now, and hears when that first bites. It
/// has connections of its own, so nothing of the faults passes through the probe or the analyzer.
class FaultDriver {
 public:
  /// Whether the ranks need an injector at all: for faults, or to hold their sockets to a slow NIC's rate.
  static bool is_needed(const std::vector<Fault>& faults, const Cluster& cluster);

  /// The loop must not run once this is gone.
  FaultDriver(Loop& loop, Timeline& timeline, const Cluster& cluster, std::string token);

  Address listen(const Address& address);

  /// The scenario's clock starts at this time of the machine's.
  void start(Duration origin);

  bool have_all_joined() const;

  /// Of the job, if that is not the scenario's.
  std::optional<int> wrong_world_size() const { return wrong_world_size_; }

 private:
  struct Injector {
    std::shared_ptr<FrameChannel> channel;
    Words sockets;  ///< as in its last frame of them
    Words condition;
    std::uint64_t mismatches_made = 0;
  };

  struct Caller {
    std::weak_ptr<FrameChannel> channel;
    bool has_greeted = false;
    Rank rank = kNoRank;
  };

  Duration now() const { return machine_time() - origin_.value(); }
  void take(Caller& caller, const Frame& frame);
  void identify(Caller& caller, const Frame& frame);
  void note_effect(Rank rank, Site site);
  void drive();
  Words condition_of(Rank rank, Duration time, bool is_before_start = false) const;

  Loop& loop_;
  Timeline& timeline_;
  const Cluster& cluster_;
  std::string token_;
  std::vector<Injector> injectors_;
  std::unordered_map<std::uint64_t, Rank> ranks_of_ends_;
  std::optional<Duration> origin_;
  std::optional<int> wrong_world_size_;
  bool touches_links_;
};

}  // namespace faultline::real
