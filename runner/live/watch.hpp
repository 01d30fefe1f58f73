#pragma once

#include "faultline/runner/run.hpp"

namespace faultline {

struct WatchOptions {
  real::Address address;
  real::Address metrics;
  std::string token;
  DetectorChoice detector;
  std::function<void(const DiagnosisEvent&)> on_event;
  std::function<void(const std::string&)> on_notice;

  /// Jobs are counted from 1, and a restart at the same size is the same job. Returns where to record it, if at
  /// all.
  std::function<std::optional<std::string>(int job)> on_job;
  /// After each change of a diagnosis and at a job's end. The last one of a job is final.
  std::function<void(const RunResult&, bool is_final)> on_result;
  /// The live page; of null while there is no job.
  std::function<std::string(const RunResult*)> page_of;
};

/// Analyses the live jobs whose probes call this address, until SIGINT or SIGTERM. Throws InputError.
void watch(const WatchOptions& options);

}  // namespace faultline
