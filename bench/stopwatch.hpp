#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/detectors/detector.hpp"
#include "faultline/runner/analysis/program_detector.hpp"
#include "faultline/sim/simulate.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline {

/// Times a scenario's first detector apart from the simulation that feeds it.
class Stopwatch final : public TelemetrySink {
 public:
  explicit Stopwatch(const Scenario& scenario) {
    const DescribedJob described(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
    const Job& job = described.job();
    const Manifest manifest = job.manifest(scenario.telemetry.period);
    detector_ = make_detector(scenario.detectors.front(), manifest);
    Timeline timeline(scenario.faults, scenario.cluster);
    sim::simulate(job, timeline, {.duration = scenario.duration}, *this);
    is_right_ = !detector_->diagnoses().empty() &&
                detector_->diagnoses().front().ranks == scenario.faults.front().target.ranks;
    detector_.reset();
  }

  void receive(const Report& report, Duration now) override {
    time([&] { detector_->receive(report, now); });
  }

  void tick(Duration now) override {
    const bool is_searching = detector_->diagnoses().empty();
    const Duration taken = time([&] { detector_->tick(now); });
    if (is_searching) locating_tick_ = taken;
  }

  bool is_right() const { return is_right_; }
  Duration total() const { return total_; }

  /// The one tick in which the detector went from the reports to the origin.
  Duration locating_tick() const { return locating_tick_; }

 private:
  template <class Work>
  Duration time(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const Duration taken = std::chrono::steady_clock::now() - start;
    total_ += taken;
    return taken;
  }

  std::unique_ptr<Detector> detector_;
  Duration total_{};
  Duration locating_tick_{};
  bool is_right_ = false;
};

}  // namespace faultline
