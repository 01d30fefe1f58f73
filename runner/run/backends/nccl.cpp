#include "faultline/runner/run/backends/workers.hpp"

namespace faultline {

BackendKind nccl_backend() {
  return {"nccl", "NCCL's collectives on GPUs, seen through the plugin",
          [](const Scenario& scenario, const RunOptions& options) {
            return make_worker_backend(scenario, options, real::EngineKind::kNccl,
                                       "measured on a GPU (nccl backend)");
          }};
}

}  // namespace faultline
