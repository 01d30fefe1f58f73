#include "faultline/runner/run/backends/workers.hpp"

namespace faultline {

BackendKind host_backend() {
  return {"host", "real processes that talk over TCP, and sleep in place of compute",
          [](const Scenario& scenario, const RunOptions& options) {
            return make_worker_backend(scenario, options, real::EngineKind::kHost,
                                       "measured on host processes (host backend)");
          }};
}

}  // namespace faultline
