#include "faultline/experiment/backends/backend.hpp"

namespace faultline {

const BackendKind& backend_kind(const Scenario& /*scenario*/, const RunOptions& options) {
  static constexpr std::array kKinds{
      BackendKind{"sim", make_sim_backend, true},
      BackendKind{"host", make_host_backend},
      BackendKind{"cuda", make_cuda_backend},
      BackendKind{"nccl", make_nccl_backend},
  };
  return find_by_name(kKinds, options.backend.empty() ? "sim" : options.backend, "--backend");
}

}  // namespace faultline
