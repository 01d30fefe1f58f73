#pragma once

#include "faultline/real/watch/job_feed.hpp"
#include "faultline/runner/run/backends/backend.hpp"
#include "faultline/runner/run/live/stack_store.hpp"

namespace faultline {

/// Puts the telemetry of a job that we did not write before the detectors, on a clock that starts when all of its
/// ranks have joined. A job that is restarted or rebuilt, in any size, goes on on that clock.
class LiveJob : public real::JobListener {
 public:
  /// All of these must outlive it.
  LiveJob(const Scenario& scenario, const RunOptions& options, TelemetryFanout& fanout);

  /// On the machine's clock; absent until the job has joined.
  std::optional<Duration> origin() const { return origin_; }
  const Manifest& manifest() const { return manifest_; }

  const real::JobName& name() const { return name_; }
  std::uint64_t steps() const { return steps_.completed(); }

  /// Of the first detector.
  const std::vector<Diagnosis>& diagnoses() const { return told_; }

  /// Up to its last tick.
  RunOutcome outcome() const;

  /// How often its ranks have all joined.
  int jobs() const { return jobs_; }

  /// Until they have again.
  void stop_analysis(Duration time);

  void on_name(const real::JobName& name) override { name_ = name; }
  void on_job(const Manifest& manifest, Duration now) override;
  void on_new_manifest(const Manifest& manifest, Duration now) override;
  void on_stack(Rank rank, real::StackKind kind, const std::string& frames) override;
  void on_notice(const std::string& notice) override;
  std::string settled_hang() const override;
  void receive(const Report& report, Duration now) override;
  void tick(Duration now) override;

 private:
  void tell_changes(Duration time);

  const RunOptions& options_;
  TelemetryFanout& fanout_;
  Delivery delivery_;
  std::optional<Duration> origin_;
  real::JobName name_;
  std::uint64_t calls_ = 0;
  Duration called_at_{};  ///< when any rank last made a call
  bool is_stopped_ = false;
  int jobs_ = 0;
  int most_ranks_ = 0;
  Manifest manifest_;
  std::optional<JobView> view_;
  StackStore stacks_{0};
  StepTimes steps_;
  std::vector<Diagnosis> told_;
};

}  // namespace faultline
