#include "faultline/experiment/backends/backend.hpp"

namespace faultline {

const BackendKind& backend_kind(const Scenario& scenario, const RunOptions& options) {
  static constexpr std::array kKinds{
      BackendKind{"sim", make_sim_backend, true}, BackendKind{"host", make_host_backend},
      BackendKind{"cuda", make_cuda_backend},     BackendKind{"nccl", make_nccl_backend},
      BackendKind{"torch", make_torch_backend},
  };
  const char* fitting = scenario.command ? "torch" : "sim";
  return find_by_name(kKinds, options.backend.empty() ? fitting : options.backend, "--backend");
}

}  // namespace faultline
