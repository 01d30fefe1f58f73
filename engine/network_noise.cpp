#include "faultline/engine/network_noise.hpp"

namespace faultline::engine {

NetworkNoise::NetworkNoise(const Job& job) : job_(job) {
  for (int nic = 0; job.noise.has_network_noise() && nic < job.cluster.nics(); ++nic)
    nics_.push_back({job.noise.network_phase(nic)});
  for (Rank rank = 0; is_on() && rank < job.rank_count(); ++rank) nic_of_.push_back(job.cluster.nic_of(rank));
}

double NetworkNoise::factor(Rank sender, Duration start, Duration time) {
  const int nic = nic_of_[sender];
  const std::int64_t first = (start + nics_[nic].phase) / Noise::kNetworkInterval;
  const std::int64_t samples = time / Noise::kNetworkInterval + 1;
  double sum = 0;
  for (std::int64_t interval = first; interval < first + samples; ++interval) {
    auto& draw = nics_[nic].draws[interval & 1];
    if (draw.first != interval) draw = {interval, job_.noise.wire_factor(nic, interval)};
    sum += draw.second;
  }
  return samples == 1 ? sum : sum / static_cast<double>(samples);
}

}  // namespace faultline::engine
