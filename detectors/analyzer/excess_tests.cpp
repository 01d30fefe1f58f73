// Decides when a run of slow windows is no chance. A window's residual has a chance p under the noise that all
// subjects have shown so far, and multiplies the subject's odds by 0.3 / p^0.7. That factor averages 1 in good
// health, whatever shape the noise has, so odds of N come about once in N windows at most. The evidence is the
// logarithm of the odds, and never falls below zero: this is Page's CUSUM test.
#include "faultline/detectors/analyzer/excess_tests.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "faultline/core/statistics.hpp"

namespace faultline::analyzer {
namespace {

/// From the fast half alone, as the slow half is where the faults are.
double deviation_of(std::vector<double>& values) { return quantile(values, 0.5) - quantile(values, 0.16); }

}  // namespace

int NoiseTail::bin_of(double residual) {
  constexpr double kLeast = 0.125;
  if (residual <= kLeast) return 0;
  return std::min(static_cast<int>(kBinsInAnOctave * std::log2f(static_cast<float>(residual / kLeast))),
                  kBins - 1);
}

void NoiseTail::add(double residual, int count) { counts_[bin_of(residual)] += count; }

void NoiseTail::update() {
  const double all = std::accumulate(counts_.begin(), counts_.end(), 0.0);
  const double power = std::clamp(1.3 * std::log(all + 1), 1.0, 8.0);
  seen_ = all;
  double as_large = all;
  for (int bin = 1; bin < kBins; ++bin) {
    as_large -= counts_[bin - 1];
    // The power law begins at one deviation.
    const double steepest = bin <= bin_of(1) ? std::numbers::ln2 * bin / bin_of(1) * (all > 0 ? 3 : 1)
                                             : surprises_[bin - 1] + power * std::numbers::ln2 / kBinsInAnOctave;
    surprises_[bin] = as_large > 0 ? std::min(std::log(all / as_large), steepest) : steepest;
  }
}

bool NoiseTail::is_spike(double residual) const {
  return surprise(residual) > -std::log(kSpikeChance) || (seen_ * kSpikeChance < 1 && residual > kEarlySpike);
}

std::string ExcessTests::doubt(int subject) const {
  const Subject& state = subjects_[subject];
  return fmt::format("{:.0f}% behind over {} windows, which gave {:.0f}% of the evidence that an alarm needs",
                     100 * state.level(), state.windows, 100 * state.evidence / threshold_);
}

ExcessTests::Scatter ExcessTests::measure_scatter(std::span<const float> excesses) {
  // A few thousand show the scatter as well as all do. A prime stride is in step with no group.
  const std::size_t stride = excesses.size() > 16'384 ? 13 : 1;
  std::vector<double> residuals;
  std::vector<double> usuals;
  std::vector<double> changes;
  for (std::size_t i = 0; i < excesses.size(); i += stride) {
    const Subject& subject = subjects_[i];
    if (std::isnan(excesses[i]) || subject.observations == 0 || subject.evidence > kDoubt || subject.is_set_apart)
      continue;
    residuals.push_back(excesses[i] - subject.usual);
    usuals.push_back(subject.usual);
    changes.push_back(std::abs(excesses[i] - subject.last));
  }
  Scatter scatter{std::max(usual_noise_, options_.least_excess / 10)};
  if (residuals.empty()) return scatter;

  const bool has_spread = residuals.size() >= kFewestForSpread;
  // Among few subjects, one that falls behind moves the others' reference too.
  if (!has_spread && windows_ > 0 &&
      std::ranges::any_of(subjects_, [](const Subject& each) { return each.evidence > 1; }))
    return scatter;
  for (double& residual : residuals) residual = has_spread ? residual : std::abs(residual);
  // Ranks that work on the same samples vary together, which shows only from one window to the next.
  const double now =
      has_spread ? std::max(deviation_of(residuals), quantile(changes, 0.5)) : 1.5 * quantile(residuals, 0.5);
  // And a large residual may be a fault's first.
  const double credible = has_spread || windows_ < 2 ? now : std::min(now, 2 * scatter.noise);
  usual_noise_ += (credible - usual_noise_) / std::min(++windows_, kWindowsRemembered);
  // When the whole job turns unsteady, as it does around another fault, one subject's excess means less.
  scatter.noise = std::max({usual_noise_, has_spread ? now / 1.5 : 0, options_.least_excess / 10});
  scatter.spread = spread_ = has_spread ? deviation_of(usuals) : 0;
  return scatter;
}

void ExcessTests::observe(std::span<const float> excesses, const Window& window, double least_level) {
  least_level_ = least_level;
  threshold_ = options_.strictness *
               std::log(static_cast<double>(subjects_.size()) * ratio(kBetweenFalseAlarms, window.length()));
  // Windows that resemble each other count for less than one each.
  const double correlation = std::sin(std::numbers::pi * (like_pairs_ / pairs_ - 0.5));
  independence_ = std::min((1 - correlation) / (1 + correlation) + 0.1, 1.0);
  Scatter scatter = measure_scatter(excesses);
  scatter.noise = std::max(scatter.noise, least_noise_);
  tail_.update();

  suspects_.clear();
  for (int i = 0; i < std::ssize(subjects_); ++i) {
    Subject& subject = subjects_[i];
    if (!std::isnan(excesses[i])) {
      if (subject.observations > 0) weigh(subject, excesses[i], scatter, window);
      learn(subject, excesses[i], scatter.noise);
    }
    if (3 * subject.evidence >= threshold_) suspects_.push_back(i);
  }
}

void ExcessTests::weigh(Subject& subject, double excess, const Scatter& scatter, const Window& window) {
  // A short past is an unsure one. It is drawn towards the peers, by how little subjects really differ.
  const double error = scatter.noise * scatter.noise / std::max(independence_ * subject.observations, 1.0);
  const double differences = std::max(scatter.spread * scatter.spread - error, 0.0) + 1e-4;
  const double trust = options_.allowance ? differences / (differences + error) : 1;
  double usual = trust * subject.usual;
  if (options_.allowance)
    usual = std::clamp(usual, 0.0, *options_.allowance + 5 * std::min(scatter.spread, options_.most_spread));
  subject.allowed = static_cast<float>(usual);
  const double over_usual = excess - usual;
  if (subject.is_raised) return follow_raised(subject, over_usual);

  const bool is_normal = over_usual < kNormalShare * options_.least_excess;
  if (is_normal && subject.evidence == 0) return;
  const double surprise = over_usual >= options_.never_noise
                              ? HUGE_VAL
                              : tail_.surprise((over_usual - 1.5 * std::sqrt(trust * error)) / scatter.noise);
  const double gain = std::log(1 - kBet) + kBet * (is_normal ? 0 : surprise);
  if (subject.evidence == 0) {
    subject.since = window.start;
    subject.excess_sum = 0;
    subject.windows = subject.gap = subject.longest_gap = 0;
  }
  const double most_gain = threshold_ / options_.strictness /
                           (window.length() >= kLongestHiccup ? kLongWindowsToAlarm : kWindowsToAlarm);
  subject.evidence = static_cast<float>(
      std::clamp(subject.evidence + std::min(independence_ * gain, most_gain), 0.0, threshold_));
  subject.excess_sum += static_cast<float>(over_usual);
  ++subject.windows;
  if (gain > 0) subject.longest_gap = std::max(subject.longest_gap, subject.gap);
  subject.gap = gain > 0 ? 0 : subject.gap + 1;
  subject.is_raised = subject.evidence >= static_cast<float>(threshold_) &&
                      subject.level() >= std::max(options_.least_excess, least_level_);
}

/// A fault that has come and gone before must stay away for longer.
void ExcessTests::follow_raised(Subject& subject, double over_usual) const {
  const bool is_normal = over_usual < std::min(subject.level() / 2, 4 * options_.least_excess + 2 * usual_noise_);
  subject.gap = is_normal ? subject.gap + 1 : std::max(subject.gap - 2 - subject.longest_gap, 0);
  if (subject.gap < kNormalWindowsToClear + 2 * subject.longest_gap) return;
  subject.is_raised = false;
  subject.evidence = 0;
}

void ExcessTests::learn(Subject& subject, double excess, double noise) {
  const double last = std::exchange(subject.last, static_cast<float>(excess));
  const double residual = excess - subject.usual;
  if (subject.observations > 0 && !subject.is_raised && !subject.is_set_apart && excess < options_.never_noise) {
    const bool is_spike = tail_.is_spike(residual / noise) && subject.evidence > 0;
    // A subject in doubt would otherwise hide behind its own slow windows.
    if (!is_spike && subject.evidence <= kDoubt) tail_.add(residual / noise);
    // A first spike counts as noise from the next window on, until a second shows that it was none.
    const bool was_counted = subject.spikes == 1 && subject.spike < 0;
    if (is_spike && was_counted) tail_.add(-subject.spike, -1);
    if (is_spike && ++subject.spikes == 1) subject.spike = static_cast<float>(residual / noise);
    if (!is_spike && subject.spikes == 1 && !was_counted) tail_.add(std::exchange(subject.spike, -subject.spike));
    if (subject.evidence == 0) subject.spikes = 0;
  }
  if (subject.evidence > kDoubt && subject.observations >= 3) return;

  if (subject.observations >= 2 && std::abs(residual) > noise / 4 && std::abs(last - subject.usual) > noise / 4) {
    ++pairs_;
    like_pairs_ += (residual > 0) == (last > subject.usual) ? 1 : 0;
  }
  const int seen = ++subject.observations;
  if (seen == 3) {
    // The median of the first three, so that a pause in one of them leaves no trace.
    const double first = 2 * subject.usual - last;
    subject.usual = static_cast<float>(std::clamp(excess, std::min(first, last), std::max(first, last)));
    return;
  }
  const double step = seen < 3 ? residual : std::clamp(residual, -3 * noise, 3 * noise);
  subject.usual += static_cast<float>(step / std::min(seen, kWindowsRemembered));
}

}  // namespace faultline::analyzer
