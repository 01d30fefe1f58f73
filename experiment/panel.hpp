#pragma once

#include <functional>
#include <map>

#include "faultline/core/telemetry/recording.hpp"
#include "faultline/core/workload/job.hpp"
#include "faultline/experiment/chronicle/chronicle.hpp"
#include "faultline/experiment/detector_choice.hpp"
#include "faultline/experiment/link_peers.hpp"

namespace faultline {

/// Everybody who listens to one run's telemetry. They start afresh each time that the job meets, as they would
/// beside a real job.
class Panel final : public TelemetrySink {
 public:
  struct Options {
    std::vector<DetectorChoice> detectors;
    TelemetrySettings telemetry;
    std::optional<std::string> record_to;
    std::function<void(Duration now)> on_tick;
    Chronicler* chronicler = nullptr;
    LinkPeers* link_peers = nullptr;
    bool outlives_detectors = false;  ///< one that breaks then stops alone, and has a `failure`
  };

  explicit Panel(Options options);

  void receive(const Report& report, Duration now) override;
  void tick(Duration now) override;

  /// The job has been stopped, or the run is over.
  void adjourn();
  void meet(const Job& job, Duration now);
  void meet(Manifest manifest, Duration now);

  /// The same job has gained communicators.
  void follow_manifest(const Manifest& manifest, Duration now);

  /// For a diagnosis of the first detector, by its place in `diagnoses`.
  void set_stacks(std::size_t diagnosis, std::vector<RankStack> stacks) { stacks_[diagnosis] = std::move(stacks); }
  bool has_detectors() const { return !detectors_.empty(); }

  /// Why the recording ended early, or nothing. The detectors go on without it.
  const std::string& recording_failure() const { return recording_failure_; }
  const std::string& failure(std::size_t detector) const { return failures_[detector]; }
  Duration last_tick() const { return last_tick_; }

  /// Since the last meeting, and on its clock.
  const std::vector<Diagnosis>& current(std::size_t detector) const { return detectors_[detector]->diagnoses(); }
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
  std::optional<Recorder> recorder_;
  std::string recording_failure_;
  Ranks absent_;
  Duration origin_{};
  Duration last_tick_{};
  bool is_sitting_ = false;
};

/// Ends those that are still open.
void clear_all(std::vector<Diagnosis>& diagnoses, Duration now);

/// Adds the diagnoses of a meeting that began at `origin`, with the run's times and their hosts' names.
void append_meeting(std::vector<Diagnosis>& all, const std::vector<Diagnosis>& more, const Manifest& manifest,
                    Duration origin);

/// The recordings of a run's meetings, by their origins. The later ones are folders in that of the first.
std::map<Duration, std::filesystem::path> recordings_in(const std::filesystem::path& folder);

}  // namespace faultline
