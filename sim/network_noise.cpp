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

void NetworkNoise::draw(const Plan& plan, const Profile& profile, Duration start, std::vector<double>& factors) {
  factors.clear();
  for (std::size_t lane = 0; is_on() && lane < plan.lanes().size(); ++lane) {
    const Plan::LaneShare& share = plan.lanes()[lane];
    if (!share.is_on_nic || share.sending_connections == 0) continue;
    factors.resize(plan.lanes().size(), 1);
    factors[lane] = factor(plan.rank_of(share.member), start, profile.duration);
  }
}

Duration duration_under(const std::vector<double>& factors, const Plan& plan, const Profile& profile) {
  double longest = 0;
  double longest_with_noise = 0;
  for (std::size_t lane = 0; lane < factors.size(); ++lane) {
    const double wire = to_seconds(profile.lanes[lane].wire) / std::max(plan.lanes()[lane].sending_connections, 1);
    longest = std::max(longest, wire);
    longest_with_noise = std::max(longest_with_noise, wire * factors[lane]);
  }
  return longest > 0 ? scaled(profile.duration, longest_with_noise / longest) : profile.duration;
}

}  // namespace faultline::sim
