#include "faultline/runner/estimate/throughput.hpp"

#include "faultline/workloads/transformer.hpp"

namespace faultline {

std::optional<Throughput> throughput_of(const DescribedJob& job, Duration step) {
  const std::optional<Training>& training = job.workload().training;
  if (!training) return std::nullopt;
  const Cluster& cluster = job.job().cluster;
  double peak = 0;
  for (const Pool& pool : cluster.pools) peak += pool.gpu.tflops * pool.nodes * cluster.gpus_per_node;
  const double tflops = model_flops_per_step(*training) / to_seconds(step) / 1e12;
  return Throughput{tflops / cluster.ranks(), tflops / peak,
                    1.0 * training->global_batch * training->sequence_length / to_seconds(step)};
}

}  // namespace faultline
