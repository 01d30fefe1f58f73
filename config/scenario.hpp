#pragma once

#include "faultline/config/study_settings.hpp"
#include "faultline/core/comm/communicator.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/faults/fault.hpp"
#include "faultline/workloads/workload.hpp"

namespace faultline {

struct Expectation {
  FaultClass fault_class = FaultClass::kUndetermined;
  Ranks ranks;
  std::optional<Component> component;
  std::optional<Duration> within;  ///< of the fault's first effect
};

/// What must become of the job itself. An absent key is not judged.
struct JobExpectation {
  std::optional<bool> survives;
  std::optional<Duration> resumes_within;  ///< of the fault's first effect
  std::optional<int> steps_lost_at_most;
  std::optional<bool> same_weights;
};

/// The part of a scenario that decides what a collective costs.
struct Platform {
  Cluster cluster;
  CommunicatorSettings communicator;
};

/// One rank of a user's own job.
struct Command {
  std::vector<std::string> words;
  std::string folder;  ///< where it runs: the scenario's
};

struct Scenario {
  static constexpr int kVersion = 1;

  std::string name;
  std::uint64_t seed = 1;
  Duration duration = 10min;
  Cluster cluster;
  Workload workload;
  CommunicatorSettings communicator;
  TelemetrySettings telemetry;
  std::vector<Fault> faults;
  std::vector<DetectorChoice> detectors;           ///< `expect` judges the first
  std::optional<std::vector<Expectation>> expect;  ///< absent: no judgement
  std::optional<RecoverySettings> recovery;        ///< its detector is one of `detectors`
  std::optional<StudySettings> study;
  std::optional<Command> command;
  std::optional<JobExpectation> expect_job;
};

}  // namespace faultline
