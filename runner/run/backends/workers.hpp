#pragma once

#include "faultline/real/execute.hpp"
#include "faultline/runner/run/backends/backend.hpp"

namespace faultline {

/// For the backends that run our own worker processes, which differ only in their engine.
std::unique_ptr<Backend> make_worker_backend(const Scenario& scenario, const RunOptions& options,
                                             real::EngineKind engine, std::string provenance);

}  // namespace faultline
