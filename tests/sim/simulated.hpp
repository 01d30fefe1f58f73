#pragma once

#include "faultline/config/load.hpp"
#include "faultline/sim/simulate.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline {

/// A scenario's run without detectors, and each rank's last report.
class Simulated final : public TelemetrySink {
 public:
  Simulated(const std::string& yaml, sim::Fidelity fidelity) {
    const Scenario scenario = parse_scenario(yaml, "test.yaml");
    const DescribedJob described(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
    const Job& job = described.job();
    Timeline timeline(scenario.faults, scenario.cluster);
    reports.resize(job.rank_count());
    steps = sim::simulate(job, timeline, {scenario.duration, fidelity, scenario.telemetry, scenario.seed}, *this);
  }

  void receive(const Report& report, Duration /*now*/) override { reports[report.rank] = report; }
  void tick(Duration /*now*/) override {}

  double step_seconds() const { return to_seconds(steps.median.value()); }

  LaneCounters total(Rank rank) const {
    LaneCounters sum;
    for (const CommunicatorReport& communicator : reports[rank].communicators) {
      for (const Lane& lane : communicator.lanes) sum += lane.counters;
    }
    return sum;
  }

  StepStatistics steps;
  std::vector<Report> reports;
};

}  // namespace faultline
