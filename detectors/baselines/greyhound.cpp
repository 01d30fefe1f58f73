#include <utility>

#include "faultline/detectors/baselines/periodic_detector.hpp"
#include "faultline/detectors/baselines/window_totals.hpp"

namespace faultline {
namespace {

/// Bayesian online change-point detection (Adams and MacKay, 2007) for a level in Gaussian noise.
class ChangePoints {
 public:
  void add(double value) {
    std::vector<Run> next{{0, value, 1}};
    for (const Run& run : runs_) {
      const double variance = kNoise * kNoise * (1 + 1.0 / run.length);
      const double density =
          std::exp(-std::pow(value - run.mean, 2) / (2 * variance)) / std::sqrt(2 * std::numbers::pi * variance);
      next.front().weight += run.weight * kHazard * kPriorDensity;
      next.push_back({run.weight * (1 - kHazard) * density, run.mean + (value - run.mean) / (run.length + 1),
                      run.length + 1});
    }
    if (runs_.empty()) next.front().weight = 1;
    double total = 0;
    for (const Run& run : next) total += run.weight;
    for (Run& run : next) run.weight /= total;
    std::erase_if(next, [](const Run& run) { return run.weight < 1e-4; });
    runs_ = std::move(next);
  }

  /// The likeliest run: its level, and how many values it has lasted.
  std::pair<double, int> current() const {
    const Run& run = *std::ranges::max_element(runs_, {}, &Run::weight);
    return {run.mean, run.length};
  }

 private:
  struct Run {
    double weight;
    double mean;
    int length;
  };

  static constexpr double kNoise = 0.03;
  static constexpr double kHazard = 0.01;
  static constexpr double kPriorDensity = 0.5;

  std::vector<Run> runs_;
};

/// Greyhound finds change points in the step time, keeps those that last and are large enough, and only then
/// profiles the job to compare like groups and like GPUs.
class Greyhound final : public PeriodicDetector {
 public:
  using PeriodicDetector::PeriodicDetector;

 private:
  static constexpr int kLastingSteps = 3;
  static constexpr int kProfiledSteps = 3;

  // Without step marks, the time for each call over this long stands for the step time.
  static constexpr Duration kUnmarkedStep = 10s;

  std::vector<Diagnosis> beliefs(Duration /*now*/) override {
    const std::optional<double> pace = next_pace();
    if (!pace) return found_;
    changes_.add(std::log(*pace));
    const auto [level, length] = changes_.current();
    if (length >= kLastingSteps) {
      healthy_level_ = std::min(level, healthy_level_);
      is_slow_ = level - healthy_level_ >= std::log(settings().slow_ratio);
    }
    if (!is_slow_) {
      found_.clear();
      slow_steps_ = 0;
    } else if (slow_steps_++ == 0) {
      profile_start_ = WindowTotals(view());
    } else if (slow_steps_ == kProfiledSteps + 1) {
      found_ = compare(WindowTotals(view()));
    }
    return found_;
  }

  /// Rank 0's seconds for each step since the last time.
  std::optional<double> next_pace() {
    const Report& report = view().report(0);
    Milestone mark{report.calls, report.clock};
    if (report.step_milestones.size() > 0) {
      mark = *(report.step_milestones.end() - 1);
    } else if (report.gpu_time || report.steps > 0 || report.clock - last_mark_.at < kUnmarkedStep) {
      return std::nullopt;
    }
    if (mark.position == last_mark_.position || mark.at <= last_mark_.at) return std::nullopt;
    const Milestone from = std::exchange(last_mark_, mark);
    if (from.position == 0 || mark.position < from.position) return std::nullopt;
    return to_seconds(mark.at - from.at) / static_cast<double>(mark.position - from.position);
  }

  std::vector<Diagnosis> compare(const WindowTotals& totals) const {
    std::vector<Diagnosis> found =
        read_delay_matrix(totals.delays_since(profile_start_, manifest()), settings().slow_ratio);
    if (Ranks slow = totals.slow_computers_since(profile_start_, view(), settings().slow_ratio); !slow.empty())
      found.push_back({FaultClass::kS1, std::move(slow), Component::kGpu, Action::kDrain,
                       "Their compute is slower than their peers'."});
    if (found.empty()) found.push_back({.evidence = "Steps have become slower, and no group or GPU stands out."});
    return found;
  }

  Milestone last_mark_;
  ChangePoints changes_;
  double healthy_level_ = HUGE_VAL;
  bool is_slow_ = false;
  int slow_steps_ = 0;
  WindowTotals profile_start_;
  std::vector<Diagnosis> found_;
};

}  // namespace

DetectorKind greyhound_detector() {
  return {.name = "greyhound",
          .defaults = {.slow_ratio = 1.1},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<Greyhound>(manifest, settings);
          },
          .meaning = "Greyhound: a change in step time, then a search for the slow part"};
}

}  // namespace faultline
