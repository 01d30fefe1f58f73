#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/runner/study/rehearsed.hpp"
#include "faultline/runner/study/result_cache.hpp"

namespace faultline {

/// The healthy job with fewer replicas, each doing the same work: as many as fit in `ranks`, but at least
/// `replicas`. It stays as it is where pools or batches cannot be divided.
Scenario shrunk(const Scenario& scenario, int ranks, int replicas);

/// What a stored result is looked up by. A job may be recorded anew into the same folder.
std::string identity_of(const Scenario& scenario);

/// Nothing, while the cache has yet to run something for it. The scenario must have a study.
std::optional<Rehearsed> rehearse(const Scenario& scenario, ResultCache& cache);

}  // namespace faultline
