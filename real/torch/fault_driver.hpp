#pragma once

#include <unordered_map>

#include "faultline/faults/timeline.hpp"
#include "faultline/real/torch/journal.hpp"
#include "faultline/real/wire/channel.hpp"

namespace faultline::real {

/// Throws InputError for a fault that cannot be made to happen in a PyTorch job.
void require_injectable(const std::vector<Fault>& faults, const Cluster& cluster);

/// Tells the injector in each rank of a PyTorch job what is wrong with it now, hears when that first bites, and
/// keeps the job's journal. It has connections of its own, so nothing of the faults passes through the probe or
/// the analyzer.
class FaultDriver {
 public:
  struct Settings {
    std::vector<Fault> faults;  ///< the timeline's
    Cluster cluster;
    std::string token;
    bool injects = false;
    bool takes_any_size = false;
    bool moves_job = false;  ///< a job that is restarted or rebuilt leaves faulty links and a full disk behind
  };

  /// Whether the ranks need an injector at all: for faults, or to hold their sockets to a slow NIC's rate.
  static bool is_needed(const std::vector<Fault>& faults, const Cluster& cluster);

  /// The loop must not run once this is gone.
  FaultDriver(Loop& loop, Timeline& timeline, Settings settings);

  Address listen(const Address& address);

  /// The scenario's clock starts at this time of the machine's.
  void start(Duration origin);

  bool have_all_joined() const;

  /// Of the job, if that is not the scenario's.
  std::optional<int> wrong_world_size() const { return wrong_world_size_; }

  /// On the machine's clock.
  Journal& journal() { return journal_; }

 private:
  struct Caller {
    std::weak_ptr<FrameChannel> channel;
    bool has_greeted = false;
    Journal::Process process;
    Words sockets;  ///< as in its last frame of them
    Words condition;
    std::uint64_t answered = 0;
  };

  Duration now() const { return origin_ ? machine_time() - *origin_ : 0s; }
  void take(const std::shared_ptr<Caller>& caller, const Frame& frame);
  void identify(const std::shared_ptr<Caller>& caller, const Frame& frame);
  void take_for_faults(Caller& caller, const Frame& frame);
  void begin_faults(const Caller& caller, std::optional<Activity> activity);
  void note_effect(Rank rank, Site site, bool is_harmless);
  void move_job();
  void drive();
  void tell(Caller& caller);
  Words condition_of(const Caller& caller) const;

  Loop& loop_;
  Timeline& timeline_;
  Settings settings_;
  const Cluster& cluster_ = settings_.cluster;
  Journal journal_{machine_time()};
  std::map<Rank, std::shared_ptr<Caller>> callers_;                   ///< those that are connected
  std::vector<std::pair<std::shared_ptr<Caller>, Frame>> too_early_;  ///< kept until the clock starts
  std::map<Activity, std::map<Rank, std::uint64_t>> first_seen_in_;   ///< by whom, and after how many steps
  std::unordered_map<std::uint64_t, Rank> ranks_of_ends_;
  std::optional<Duration> origin_;
  std::optional<int> wrong_world_size_;
  bool touches_links_;
};

}  // namespace faultline::real
