#pragma once

#include <memory>

#include "faultline/core/telemetry/flight_recorder.hpp"
#include "faultline/core/telemetry/pattern_learner.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// Hears a probe's events, and reports in its place what a probe that sees less would.
class ProbeView {
 public:
  virtual ~ProbeView() = default;

  virtual void add_communicator(int id) = 0;
  /// Before each event that may take a milestone.
  virtual void set_own_time(Duration own_time) = 0;
  virtual void issue(int slot, const Signature& signature) = 0;
  virtual void enter(int slot, const Call& call, Duration now) = 0;
  virtual void complete(int slot, Duration now) = 0;
  virtual void set_phase(Phase phase, Duration now) = 0;
  virtual void end_step(Duration now) = 0;
  virtual const Report& report(const Report& full, Duration now) = 0;
  virtual void begin_period() = 0;
};

/// What collective number `position` adds to a communicator's rolling hash. Its weight makes the order matter.
constexpr std::uint64_t hash_of_call(const Signature& signature, std::uint64_t position) {
  return signature.hash() * (2 * position - 1);
}

/// Summarises one rank's events as they happen. Its memory depends on the rank's communicators and peers, never on
/// how long it runs. A `slot` is a communicator's place in this probe.
class Probe {
 public:
  /// The probe's own clock reads `clock_offset` more than the times that it is given.
  explicit Probe(Rank rank, Duration clock_offset = {}, std::unique_ptr<ProbeView> view = nullptr);

  /// Before the first call, for a probe that is told of calls in the order in which the program makes them.
  void learn_call_order() { order_ = std::make_unique<CallOrder>(); }

  /// Before the first call. Without it, `flight_recorder` is null.
  void start_flight_recorder() { recorder_ = std::make_unique<FlightRecorder>(); }
  const FlightRecorder* flight_recorder() const { return recorder_.get(); }

  std::unique_ptr<FlightRecorder> take_flight_recorder() { return std::move(recorder_); }

  /// It has a flight recorder, and for `time` has made and finished no call, though it neither computes nor is in
  /// a phase.
  bool has_stood_still(Duration time, Duration now) const {
    return recorder_ && now + clock_offset_ - recorder_->moved_at() >= time && activity_ != Activity::kCompute &&
           activity_ != Activity::kPhase;
  }

  int add_communicator(int id);

  /// The index of that lane, which is added on first use.
  int lane_index(int slot, int channel, Rank peer, Transport transport);
  LaneCounters& lane(int slot, int index) { return state_.communicators[slot].lanes[index].counters; }

  void issue(int slot, const Signature& signature, Duration now);
  void enter(int slot, const Call& call, Duration now);
  void complete(int slot, Duration now);

  /// Counts further sends and receives that begin, or end, at once with the last one.
  void enter_more(int slot, std::uint64_t count);
  void complete_more(int slot, std::uint64_t count) { state_.communicators[slot].completed += count; }

  /// The host has run ahead of a kernel to this call, so the `issue` that follows adds nothing.
  void issue_early(int slot, const Call& call, Duration now);

  // For a library whose calls on one communicator need not end in their order.
  void complete(int slot, const OpTiming& stay);
  void begin_waiting(int slot, const Call& call, Duration now);

  // What the rank's program does from `now` on.
  void begin_host_work(Duration now) {
    if (activity_ != Activity::kHost) switch_to(Activity::kHost, now);
  }
  void begin_compute(Duration now) { switch_to(Activity::kCompute, now); }
  void begin_waiting(int slot, Duration now);
  void begin_phase(Phase phase, Duration now);

  void end_step(Duration now);

  /// For a probe whose waits are timed elsewhere. From now on, own time is only what it is told.
  void set_own_time(Duration own_time) {
    state_.times_waits = true;
    state_.own_time = own_time;
  }

  void set_port(Transport transport, const PortState& port) {
    state_.ports[static_cast<std::size_t>(transport)] = port;
  }

  void set_pcie_percent(int percent) { state_.pcie_percent = percent; }

  /// Valid until the probe's next event. Follow it with `begin_period` once it is sent.
  const Report& report(Duration now) { return view_ ? view_->report(full_report(now), now) : full_report(now); }
  const Report& full_report(Duration now);
  void begin_period();

  const Report& state() const { return state_; }

 private:
  enum class Activity { kHost, kCompute, kWaiting, kPhase };

  void switch_to(Activity activity, Duration now) {
    if (state_.phase != Phase::kTraining) end_phase(now);
    settle(now);
    activity_ = activity;
    state_.blocked_on = Report::kNotBlocked;
  }

  Duration own_time_at(Duration now) const {
    const bool is_working =
        !state_.times_waits && (activity_ == Activity::kHost || activity_ == Activity::kCompute);
    return is_working ? state_.own_time + now - settled_at_ : state_.own_time;
  }

  void settle(Duration now) {
    state_.own_time = own_time_at(now);
    if (activity_ == Activity::kCompute) *state_.gpu_time += now - settled_at_;
    settled_at_ = now;
  }

  void end_phase(Duration now);
  Milestone milestone(std::uint64_t position, Duration now);
  void learn(int communicator, Signature signature);

  Duration clock_offset_;
  std::unique_ptr<ProbeView> view_;
  Activity activity_ = Activity::kHost;
  bool has_issued_early_ = false;
  Duration settled_at_{};
  Duration own_time_at_step_{};
  Report state_;
  std::vector<std::uint64_t> collectives_issued_;  ///< by slot
  std::unique_ptr<CallOrder> order_;
  std::uint64_t departed_in_step_ = 0;
  std::unique_ptr<FlightRecorder> recorder_;
};

}  // namespace faultline
