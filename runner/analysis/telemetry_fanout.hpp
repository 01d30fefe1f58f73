#pragma once

#include <functional>
#include <map>

#include "faultline/core/job/job.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/recording.hpp"
#include "faultline/runner/analysis/link_peers.hpp"
#include "faultline/runner/analysis/program_detector.hpp"
#include "faultline/runner/analysis/timeline/recorder.hpp"

namespace faultline {

/// Hands one run's telemetry to its detectors, its recording and its timeline. They start afresh in each epoch, as
/// they would beside a real job that has been restarted.
class TelemetryFanout final : public TelemetrySink {
 public:
  struct Options {
    std::vector<DetectorChoice> detectors;
    TelemetrySettings telemetry;
    std::optional<std::string> record_to;
    std::function<void(Duration now)> on_tick;
    TimelineRecorder* timeline_recorder = nullptr;
    LinkPeers* link_peers = nullptr;
    bool outlives_detectors = false;  ///< one that breaks then stops alone, and has a `failure`
    std::function<void(const std::string&)> on_warning;
  };

  explicit TelemetryFanout(Options options);

  void receive(const Report& report, Duration now) override;
  void tick(Duration now) override;

  /// The job has been stopped, or the run is over.
  void end_epoch();
  void start_epoch(const Job& job, Duration now);
  void start_epoch(Manifest manifest, Duration now);

  /// The same job has gained communicators.
  void follow_manifest(const Manifest& manifest, Duration now);

  /// For a diagnosis of the first detector, by its place in `diagnoses`.
  void set_stacks(std::size_t diagnosis, std::vector<RankStack> stacks) { stacks_[diagnosis] = std::move(stacks); }
  void set_remark(std::size_t diagnosis, std::string words) { remarks_[diagnosis] = std::move(words); }
  bool has_detectors() const { return !detectors_.empty(); }

  /// Why the recording ended early, or nothing. The detectors go on without it.
  const std::string& recording_failure() const { return recording_failure_; }
  const std::string& failure(std::size_t detector) const { return failures_[detector]; }
  Duration last_tick() const { return last_tick_; }

  /// In this epoch, and on its clock.
  const std::vector<Diagnosis>& current(std::size_t detector) const { return detectors_[detector]->diagnoses(); }
  Insights insights(std::size_t detector) const;

  /// Of the whole run.
  std::vector<Diagnosis> diagnoses(std::size_t detector) const;

 private:
  template <class Write>
  void record(const Write& write);
  std::unique_ptr<Detector> start(std::size_t detector);
  void retire(std::size_t detector, Duration now);

  Options options_;
  std::unique_ptr<Manifest> manifest_;
  std::vector<std::unique_ptr<Detector>> detectors_;
  std::vector<std::vector<Diagnosis>> earlier_;
  std::vector<std::string> failures_;
  std::map<std::size_t, std::vector<RankStack>> stacks_;
  std::map<std::size_t, std::string> remarks_;
  std::optional<Recorder> recorder_;
  std::string recording_failure_;
  Ranks absent_;
  Duration origin_{};
  Duration last_tick_{};
  bool is_in_epoch_ = false;
};

/// Ends those that are still open.
void clear_all(std::vector<Diagnosis>& diagnoses, Duration now);

/// Adds the diagnoses of an epoch that began at `origin`, with the run's times and their hosts' names.
void append_epoch(std::vector<Diagnosis>& all, const std::vector<Diagnosis>& more, const Manifest& manifest,
                  Duration origin);

/// The recordings of a run's epochs, by their origins. The later ones are folders in that of the first.
std::map<Duration, std::filesystem::path> recordings_in(const std::filesystem::path& folder);

}  // namespace faultline
