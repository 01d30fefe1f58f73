#include "faultline/sim/network_noise.hpp"

namespace faultline::sim {

NetworkNoise::NetworkNoise(const Job& job) : job_(job) {
  for (int nic = 0; job.noise.has_network_noise() && nic < job.cluster.nics(); ++nic)
    nics_.push_back({job.noise.network_phase(nic)});
}

double NetworkNoise::factor(Rank sender, Duration start, Duration time) {
  const int index = job_.cluster.nic_of(sender);
  Nic& nic = nics_[index];
  const std::int64_t samples = time / Noise::kNetworkInterval + 1;
  double sum = 0;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const std::int64_t interval = (start + nic.phase) / Noise::kNetworkInterval + sample;
    if (interval != nic.interval) nic = {nic.phase, interval, job_.noise.wire_factor(index, interval)};
    sum += nic.factor;
  }
  return sum / static_cast<double>(samples);
}

}  // namespace faultline::sim
