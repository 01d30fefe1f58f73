#include "faultline/runner/study/row.hpp"

#include <cmath>

#include <boost/math/distributions/normal.hpp>

#include "faultline/runner/estimate/job_summary.hpp"
#include "faultline/runner/study/assumptions.hpp"
#include "faultline/support/intervals.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline {
namespace {

Json json_of(const Rehearsed::OfKind& kind) {
  double seconds = 0;
  int seen = 0;
  int named = 0;
  for (const Detection& detection : kind.detections) {
    seconds += to_seconds(detection.latency.value_or(0s));
    seen += detection.latency ? 1 : 0;
    named += detection.names_culprit ? 1 : 0;
  }
  return {{"detection_s", seen > 0 ? Json(seconds / seen) : Json()},
          {"named", named / static_cast<double>(kind.detections.size())},
          {"slowdown", is_slow(*kind.kind) ? Json(mean_of(kind.slowdowns).value) : Json()}};
}

Json json_of(const Rehearsed& rehearsed) {
  Json json{
      {"ranks", rehearsed.ranks},
      {"step_s", to_seconds(rehearsed.step)},
      {"step_range_s",
       {to_seconds(rehearsed.step) / rehearsed.step_margin, to_seconds(rehearsed.step) * rehearsed.step_margin}},
      {"resharding_overhead",
       rehearsed.resharding_step ? Json(ratio(*rehearsed.resharding_step, rehearsed.step) - 1) : Json()},
      {"kinds", Json::object()}};
  for (const Rehearsed::OfKind& kind : rehearsed.kinds)
    json["kinds"][std::string(kind.kind->name)] = json_of(kind);
  return json;
}

/// Among the failures, in the order of time.
std::vector<Failure> with_false_alarms(std::vector<Failure> failures, const Scenario& scenario, double rate,
                                       int trial) {
  // So many already leave a job no time to train.
  constexpr double kMostAlarmsADay = 300;
  if (rate == 0) return failures;
  const StudySettings& study = scenario.study.value();
  const FailureModel model{.per_1000_node_days = std::min(rate, 1000 * kMostAlarmsADay / scenario.cluster.nodes()),
                           .mix = {{nullptr, 1}},
                           .repair = study.failures.repair,
                           .repeats = 0};
  std::ranges::copy(draw_failures(model, scenario.cluster, study.horizon, ~scenario.seed, trial),
                    std::back_inserter(failures));
  std::ranges::stable_sort(failures, {}, &Failure::at);
  return failures;
}

/// The work of the study's tokens, in seconds of the healthy job.
double goal_of(const Scenario& scenario, const Rehearsed& rehearsed) {
  const std::optional<double>& tokens = scenario.study.value().tokens;
  if (!tokens) return HUGE_VAL;
  const Training& training = scenario.workload.training.value();
  return std::ceil(*tokens / training.global_batch / training.sequence_length) * to_seconds(rehearsed.step);
}

/// With tokens, the horizon grows until they are trained. A longer one begins with the same failures.
Trial sample_trial(Scenario& scenario, const Rehearsed& rehearsed, int number) {
  // A job that needs longer is taken never to end.
  constexpr double kMostTimesItsWork = 32;
  constexpr double kLongestSeconds = 30 * 365 * 86400.0;
  constexpr double kMostFailures = 1e6;
  StudySettings& study = scenario.study.value();
  const double goal = goal_of(scenario, rehearsed);
  for (double times = 2;; times *= 4) {
    if (study.tokens) study.horizon = from_seconds(std::min(times * goal, kLongestSeconds));
    if (study.tokens && expected_failures(study.failures, scenario.cluster, study.horizon) > kMostFailures)
      throw InputError("a trial of these tokens has over 1,000,000 failures; lower the rate or the tokens");
    const std::vector<Failure> drawn =
        draw_failures(study.failures, scenario.cluster, study.horizon, scenario.seed, number);
    const Trial trial =
        run_trial(scenario, rehearsed, with_false_alarms(drawn, scenario, rehearsed.false_alarms, number), goal);
    if (!study.tokens || trial.useful >= goal || times >= kMostTimesItsWork) return trial;
  }
}

/// How sure the days are depends on the luck with failures, and far more on the step.
Json json_of_days(std::vector<double> days, const Rehearsed& rehearsed) {
  constexpr int kSteps = 25;
  const boost::math::normal normal;
  const double error = std::log(rehearsed.step_margin) / quantile(normal, 0.9);
  std::vector<double> with_error;
  for (int i = 0; i < kSteps; ++i) {
    const double factor = std::exp(error * quantile(normal, (i + 0.5) / kSteps));
    for (const double each : days) with_error.push_back(each * factor);
  }
  std::ranges::sort(days);
  std::ranges::sort(with_error);
  return {{"mean", mean_of(days).value},
          {"p10", percentile(with_error, 0.1).value},
          {"p90", percentile(with_error, 0.9).value},
          {"with_known_step", {{"p10", percentile(days, 0.1).value}, {"p90", percentile(days, 0.9).value}}}};
}

}  // namespace

bool fits_in_memory(const Scenario& scenario) {
  const Workload& workload = scenario.workload;
  const Roles roles = assign_roles(workload, scenario.cluster, Survivors(workload, {}));
  return std::ranges::all_of(memory_of(workload, scenario.cluster, roles),
                             [](const RoleMemory& each) { return each.share() <= 1; });
}

Json sample_row(const Scenario& scenario, const Rehearsed& rehearsed) {
  const StudySettings& study = scenario.study.value();
  Scenario lived = scenario;
  std::vector<double> days;
  bool has_ended = true;
  std::vector<double> goodputs;
  decltype(Trial::lost) lost{};
  double failures = 0;
  double recoveries = 0;
  double spares = 0;
  double false_alarms = 0;
  double wrong_drains = 0;
  for (int number = 0; number < study.trials; ++number) {
    const Trial trial = sample_trial(lived, rehearsed, number);
    days.push_back(trial.length / 86400);
    has_ended = has_ended && trial.useful >= goal_of(scenario, rehearsed);
    false_alarms += trial.false_alarms;
    wrong_drains += trial.wrong_drains;
    goodputs.push_back(trial.useful / trial.length);
    for (std::size_t i = 0; i < lost.size(); ++i) lost[i] += trial.lost[i] / trial.length / study.trials;
    failures += trial.failures;
    recoveries += trial.recoveries;
    spares += trial.most_spares_in_use;
  }
  spares /= study.trials;

  const Estimate goodput = mean_of(goodputs);
  const double horizon = study.tokens ? mean_of(days).value * 86400 : to_seconds(study.horizon);
  const double gpu_hours = scenario.cluster.ranks() * horizon / 3600;
  const double steps =
      (has_ended ? goal_of(scenario, rehearsed) : goodput.value * horizon) / to_seconds(rehearsed.step);
  const std::optional<Training>& training = scenario.workload.training;
  Json row{{"goodput",
            {{"mean", goodput.value},
             {"ci95", {std::max(goodput.low, 0.0), std::min(goodput.high, std::max(goodput.value, 1.0))}}}},
           {"interruptions", failures / study.trials},
           {"recoveries", recoveries / study.trials},
           {"most_spares_in_use", spares},
           {"gpus", scenario.cluster.ranks()},
           {"horizon_s", horizon},
           {"trials", study.trials},
           {"steps", steps},
           {"tokens", training ? Json(steps * training->global_batch * training->sequence_length) : Json()},
           {"gpu_hours", gpu_hours},
           {"useful_gpu_hours", goodput.value * gpu_hours}};
  for (std::size_t i = 0; i < lost.size(); ++i) {
    const std::string cause(names_of(Loss{})[i]);
    row["lost"][cause] = lost[i];
    row["lost_gpu_hours"][cause] = lost[i] * gpu_hours;
  }
  if (study.tokens) row["days"] = has_ended ? json_of_days(days, rehearsed) : Json();
  row["cost"] = Json();
  if (const std::optional<double>& price = study.price_per_gpu_hour) {
    const double for_job = *price * gpu_hours;
    const double for_spares =
        for_job * (study.recovery.spares ? *study.recovery.spares : spares) / scenario.cluster.nodes();
    row["cost"] = {{"total", for_job + for_spares},
                   {"spares", for_spares},
                   {"lost", for_job * (1 - goodput.value)},
                   {"per_useful_gpu_hour",
                    goodput.value > 0 ? Json((for_job + for_spares) / (goodput.value * gpu_hours)) : Json()}};
  }
  row["rehearsed"] = json_of(rehearsed);
  row["rehearsed"]["profile"] =
      !study.recovery.uses_detector() ? Json() : Json(name_of(scenario.telemetry.profile));
  const double error =
      std::hypot(goodput.value > 0 ? goodput.high / goodput.value - 1 : 0, 2 * rehearsed.step_error);
  const auto interval = [&](const Json& mean) {
    return mean.is_null()
               ? Json()
               : Json::array({mean.get<double>() * std::max(1 - error, 0.0), mean.get<double>() * (1 + error)});
  };
  row.update({{"steps_ci95", interval(row["steps"])},
              {"tokens_ci95", interval(row["tokens"])},
              {"false_alarms", false_alarms / study.trials},
              {"wrong_drains", wrong_drains / study.trials},
              {"fits", fits_in_memory(scenario)},
              {"job", summary_of_job(scenario)},
              {"currency", study.currency},
              {"assumptions", assumptions_of(scenario, rehearsed)}});
  return row;
}

Json sample_other_rates(Scenario scenario, const Rehearsed& rehearsed) {
  StudySettings& study = scenario.study.value();
  if (study.failures.trace) return Json::array();
  // Points share their trials' failures, so a few trials rank them.
  study.trials = std::max(study.trials / 10, std::min(study.trials, 4));
  const FailureModel assumed = study.failures;
  Json samples = Json::array();
  for (const double factor : {0.5, 2.0, 5.0}) {
    study.failures.per_1000_node_days = factor * assumed.per_1000_node_days;
    study.failures.racks.per_1000_days = factor * assumed.racks.per_1000_days;
    study.failures.switches.per_1000_days = factor * assumed.switches.per_1000_days;
    const Json row = sample_row(scenario, rehearsed);
    samples.push_back({{"factor", factor},
                       {"horizon_s", row["horizon_s"]},
                       {"steps", row["steps"]},
                       {"tokens", row["tokens"]},
                       {"cost", row["cost"]}});
  }
  return samples;
}

}  // namespace faultline
