#include "faultline/runner/backends/backend.hpp"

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
  return find_by_name(kKinds, options.backend.empty() ? fitting : options.backend, "--backend");
}

}  // namespace faultline
