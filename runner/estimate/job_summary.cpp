#include "faultline/runner/estimate/job_summary.hpp"

#include <fmt/ranges.h>

namespace faultline {

std::string summary_of_job(const Scenario& scenario) {
  const Workload& workload = scenario.workload;
  std::vector<std::string> pools;
  pools.reserve(scenario.cluster.pools.size());
  for (const Pool& pool : scenario.cluster.pools)
    pools.push_back(fmt::format("{} {} GPUs", pool.nodes * scenario.cluster.gpus_per_node, pool.gpu.preset));
  const std::string gpus = fmt::format("{}", fmt::join(pools, " and "));
  if (!workload.training)
    return fmt::format("{} on {}.", workload.traced ? "The twin of a recorded job" : "A spelled-out step", gpus);
  const Training& training = *workload.training;
  const Layout& layout = workload.layout;
  std::string settings;
  for (const auto& [name, degree] :
       {std::pair("tp", layout.tp), {"cp", layout.cp}, {"ep", layout.ep}, {"pp", layout.pp}, {"dp", layout.dp}}) {
    if (degree > 1) settings += fmt::format("{} {}, ", name, degree);
  }
  settings = fmt::format(" The layout is {}micro-batch {}, zero {}, recompute {}.", settings, training.micro_batch,
                         training.zero, name_of(training.recompute));
  return fmt::format(
      "{} with {:.4g} billion parameters, in batches of {} sequences of {} tokens, on {} with {} software in "
      "{}.{}",
      training.model.preset.empty() ? "A model" : training.model.preset, training.model.parameters() / 1e9,
      training.global_batch, training.sequence_length, gpus, training.framework.name, name_of(training.precision),
      settings);
}

}  // namespace faultline
