#include "faultline/runner/run/backends/workers.hpp"

namespace faultline {

BackendKind cuda_backend() {
  return {
      "cuda", "our own kernels and collectives on GPUs", [](const Scenario& scenario, const RunOptions& options) {
        return make_worker_backend(scenario, options, real::EngineKind::kCuda, "measured on a GPU (cuda backend)");
      }};
}

}  // namespace faultline
