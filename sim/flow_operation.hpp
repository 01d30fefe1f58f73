#pragma once

#include "faultline/sim/network_noise.hpp"
#include "faultline/sim/operation.hpp"
#include "faultline/sim/priced_plan.hpp"
#include "faultline/sim/stall_frontier.hpp"
#include "faultline/sim/traffic.hpp"

namespace faultline::sim {

/// The fast fidelity: the whole op is one transfer that follows its profile. Messages are counted, not sent.
class FlowOperation final : public Operation {
 public:
  FlowOperation(PricedPlan& plan, const ExitListener& on_exit, const Network& network, NetworkNoise& noise,
                Traffic& traffic, TimerQueue& timers);

  void begin(Duration horizon) override;
  bool has_posted(int member, int round) override;
  void on_links_changed() override;
  void publish(Duration since) override;

 private:
  enum class Stage {
    kGathering,  ///< some members have not entered
    kMoving,
    kStuck,     ///< on a halted member or a link that is down
    kDraining,  ///< the first members have left; from here on no fault stops the op
  };

  void on_entry(int member, const Entry& entry) override;
  void on_halt_changed(int member) override;

  void launch();
  void move_on();
  void start_transfer();
  void pause();
  void reprice();
  void on_transfer_done();
  void drain();
  void release_due();
  void release(int member, Duration at);

  double progress();
  int round_at(double progress) const;
  double halting_point() const;
  std::vector<bool> cut_connections() const;
  StallFrontier stall_frontier();

  Duration noisy_duration() const { return duration_under(noise_factors_, plan(), profile()); }
  Duration noise_on(int lane) const;
  void add_extra_wire(int lane, Duration time);
  void charge_contention(const std::vector<Duration>& delays);
  bool can_defer_lanes() const { return extra_wire_.empty() && credited_.empty() && noise_factors_.empty(); }
  void credit_messages(const std::function<int(int member, int channel)>& first_unposted,
                       const std::vector<bool>& in_flight);
  void credit(int lane, const LaneCounters& so_far);

  const Profile& profile() const { return price_->profile; }

  PricedPlan& priced_plan_;
  const Network& network_;
  NetworkNoise& noise_;
  TimerQueue& timers_;
  const PricedPlan::Price* price_ = nullptr;
  Transfer transfer_;
  Timer timer_;  ///< for the launch, and then for the next member that leaves early

  Stage stage_ = Stage::kGathering;
  Duration opened_at_ = kNever;
  Duration filled_at_{};
  bool is_alone_;  ///< nothing else can use its links until it ends
  bool has_halts_ = false;
  bool is_published_ = false;  ///< and nothing has moved since
  double progress_ = 0;        ///< the fraction done, unless the transfer is moving
  double goal_ = 0;            ///< the progress at which the transfer ends
  double head_start_ = 0;
  Duration stuck_since_{};
  std::vector<bool> stuck_connections_;
  Duration drain_origin_{};  ///< when the op would have begun had it always gone by its profile
  std::size_t released_ = 0;

  // By lane. The first two stay empty for an op that goes by its profile between two reports.
  std::vector<Duration> extra_wire_;
  std::vector<LaneCounters> credited_;
  std::vector<double> noise_factors_;  ///< empty where there is no noise
};

}  // namespace faultline::sim
