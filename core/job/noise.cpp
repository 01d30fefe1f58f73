#include "faultline/core/job/noise.hpp"

#include <algorithm>

namespace faultline {
namespace {

// A GPU further out than this would be a straggler, and noise must never be a fault.
constexpr double kWidestSpread = 3;
constexpr double kLeastFactor = 0.1;

double factor(double deviation, double draw) { return std::max(1 + deviation * draw, kLeastFactor); }

/// Log-normal, with the same mean and deviation.
double long_tailed_factor(double deviation, double draw) {
  const double variance = std::log1p(deviation * deviation);
  return std::exp(std::sqrt(variance) * draw - variance / 2);
}

}  // namespace

Noise::Noise(const NoiseSettings& settings, std::uint64_t seed)
    : settings_(settings),
      jitter_(seed, RandomSource::kJitter),
      gpu_spread_(seed, RandomSource::kGpuSpread),
      imbalance_(seed, RandomSource::kSequenceImbalance),
      gc_(seed, RandomSource::kGcPause),
      network_(seed, RandomSource::kNetwork) {}

void Noise::begin_step(Crew& crew, std::uint64_t step) const {
  crew.step = step;
  crew.jitter_prefixes.clear();
  for (const Rank rank : crew.ranks) {
    crew.jitter_prefixes.push_back(jitter_.prefix(rank, step));
    if (crew.gpu_paces.size() < crew.ranks.size())
      crew.gpu_paces.push_back(
          factor(settings_.gpu_spread, std::clamp(gpu_spread_.normal(rank), -kWidestSpread, kWidestSpread)));
  }
}

void Noise::draw_paces(const Crew& crew, const Compute& compute, double* paces) const {
  const std::size_t size = crew.ranks.size();
  RandomStream::normals_after(crew.jitter_prefixes, compute.pass, paces);
  const double jitter = settings_.jitter;
  for (std::size_t i = 0; i < size; ++i) paces[i] = factor(jitter, paces[i]) * crew.gpu_paces[i];
  for (std::size_t i = 0; recorded_ && i < size; ++i) {
    const std::vector<std::vector<float>>& steps = (*recorded_)[crew.ranks[i] % recorded_->size()];
    paces[i] *= steps[(crew.step + crew.ranks[i] / recorded_->size()) % steps.size()][compute.pass];
  }
  const bool is_uneven = settings_.sequence_imbalance > 0 && compute.micro_batch != Compute::kNoMicroBatch;
  double length = 1;
  for (std::size_t i = 0; is_uneven && i < size; ++i) {
    if (i == 0 || crew.replicas[i] != crew.replicas[i - 1])
      length = (settings_.has_long_tail ? long_tailed_factor : factor)(
          settings_.sequence_imbalance, imbalance_.normal(crew.replicas[i], crew.step, compute.micro_batch));
    paces[i] *= length;
  }
  const std::optional<LoneWork>& lone = settings_.lone_work;
  if (lone && crew.ranks.front() == 0 && (crew.step + 1) % lone->every == 0) paces[0] *= lone->factor;
}

double Noise::expert_load(Rank rank, std::uint64_t step, const RoutedTokens& tokens) const {
  if (settings_.expert_imbalance == 0 || tokens.experts == 0) return 1;
  // A token goes backward through the experts that it went forward through. Several experts even each other out.
  return factor(settings_.expert_imbalance / std::sqrt(tokens.experts),
                imbalance_.normal(rank, step, tokens.micro_batch, 1));
}

/// Other traffic can only delay a message, mostly a little and sometimes a lot, so the delay is log-normal. Half
/// of its logarithm's variance is shared by a run of intervals, which makes bursts.
double Noise::wire_factor(int nic, std::int64_t interval) const {
  constexpr int kIntervalsInABurst = 4;
  const double deviation_of_log_normal = std::sqrt((std::numbers::e - 1) * std::numbers::e);
  const double of_interval = network_.normal(nic, interval, 0);
  const double of_burst = network_.normal(nic, (interval + nic) / kIntervalsInABurst, 1);
  return 1 +
         settings_.network * std::exp((of_interval + of_burst) / std::numbers::sqrt2) / deviation_of_log_normal;
}

Duration Noise::time_to_gc_pause(Rank rank, std::uint64_t pauses_so_far) const {
  return settings_.gc_pause ? scaled(settings_.gc_pause->every, gc_.exponential(rank, pauses_so_far)) : kNever;
}

}  // namespace faultline
