#pragma once

#include "faultline/core/job/step_log.hpp"
#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/faults/timeline.hpp"
#include "faultline/real/training/weights.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline::real {

/// The most ranks that a real backend starts on one machine.
constexpr int kMostLocalRanks = 64;

enum class EngineKind { kHost, kCuda, kNccl };

struct ExecutionSettings {
  EngineKind engine = EngineKind::kHost;
  Duration duration{};
  TelemetrySettings telemetry;
  std::uint64_t seed = 0;
  std::string flight_folder;  ///< where a rank that ends stuck writes its flight recorder; empty for none
  Supervisor* supervisor = nullptr;
};

struct Outcome {
  StepStatistics steps;
  Duration ran{};
  bool interrupted = false;
  std::uint64_t wrong_results = 0;
  std::string failure;  ///< why the backend broke, if it did; what an injected fault causes is no failure
  std::optional<Weights> weights;
};

/// Throws BackendError if the backend is missing, and InputError if the job does not fit it. Starts nothing.
void admit(const Job& job, const std::vector<Fault>& faults, EngineKind engine, bool recovers = false);

/// Whether a launcher started this process as a rank other than 0, which only works and has no result.
bool is_follower();
void follow(const DescribedJob& job, const Timeline& timeline, const ExecutionSettings& settings);

/// Runs the job in other processes, and hands their telemetry to `sink`. None of them is left afterwards.
/// The calling process must have a single thread.
Outcome execute(const DescribedJob& job, Timeline& timeline, const ExecutionSettings& settings,
                TelemetrySink& sink);

}  // namespace faultline::real
