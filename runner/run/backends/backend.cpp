#include "faultline/runner/run/backends/backend.hpp"

#include <fmt/core.h>

namespace faultline {

#define BACKEND(name) BackendKind name##_backend();
#include "backends.inc"
#undef BACKEND

std::span<const BackendKind> backend_kinds() {
  static const std::array kTable{
#define BACKEND(name) name##_backend(),
#include "backends.inc"
#undef BACKEND
  };
  return kTable;
}

const BackendKind& backend_kind(const Scenario& scenario, const RunOptions& options) {
  const char* fitting = scenario.command ? "torch" : "sim";
  static const std::span<const BackendKind> kKinds = backend_kinds();
  const BackendKind& kind = find_by_name(kKinds, options.backend.empty() ? fitting : options.backend, "--backend");
  for (const Fault& fault : scenario.faults) {
    if (kind.name.starts_with("torch")) break;
    if (activity_of(fault).value_or(Activity::kCheckpoint) != Activity::kCheckpoint)
      throw InputError(
          "only a PyTorch job has evaluations and loads; take the fault out of them, or give the workload a "
          "command");
    if (!kind.is_simulated && (waits_for_job(fault) || !can_be_studied(*fault.kind)))
      throw InputError(
          fmt::format("the {} backend cannot inject {}; use --backend sim, or a PyTorch job", kind.name,
                      waits_for_job(fault) ? "a fault that has 'step', 'during' or 'place'" : fault.kind->name));
  }
  return kind;
}

}  // namespace faultline
