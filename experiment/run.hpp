#pragma once

#include <functional>

#include "faultline/core/workload/step_log.hpp"
#include "faultline/experiment/score.hpp"
#include "faultline/sim/fidelity.hpp"

namespace faultline {

enum class Backend { kSim, kHost, kCuda, kNccl };
constexpr auto names_of(Backend) { return name_list("sim", "host", "cuda", "nccl"); }

struct RunOptions {
  Backend backend = Backend::kSim;
  sim::Fidelity fidelity = sim::Fidelity::kFlow;
  std::optional<std::string> record_to;           ///< a folder for the telemetry
  std::function<void(Duration now)> on_progress;  ///< once a telemetry period
};

struct DetectorResult {
  std::string_view name;
  std::vector<Diagnosis> diagnoses;
  Score score;
};

struct RunResult {
  std::string scenario;
  Backend backend = Backend::kSim;
  sim::Fidelity fidelity = sim::Fidelity::kFlow;
  std::uint64_t seed = 0;
  int ranks = 0;
  Duration duration{};
  StepStatistics steps;
  std::optional<double> tflops_per_gpu;  ///< for a model's workload
  std::vector<Injected> injected;
  std::vector<DetectorResult> detectors;
  bool is_judged = false;
  std::vector<std::string> failures;  ///< of the scenario's expectations

  bool passed() const { return failures.empty(); }
};

/// Throws BackendError for a backend that this build lacks.
void require_backend(Backend backend);

RunResult run_scenario(const Scenario& scenario, const RunOptions& options = {});

}  // namespace faultline
