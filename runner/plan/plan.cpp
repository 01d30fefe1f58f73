// Estimates each layout's step. With a study it then lives through the study's failures with that step, at a few
// checkpoint intervals and numbers of spares. What the detector makes of each fault is rehearsed once for all.
#include "faultline/runner/plan/plan.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "faultline/config/field.hpp"
#include "faultline/config/rewrite.hpp"
#include "faultline/runner/estimate/estimate.hpp"
#include "faultline/runner/estimate/job_summary.hpp"
#include "faultline/runner/study/rehearsal.hpp"
#include "faultline/runner/study/row.hpp"
#include "faultline/support/fingerprint.hpp"
#include "faultline/support/parallel.hpp"

namespace faultline {
namespace {

constexpr int kMostPlanTrials = 20;
constexpr Pause kAssumedCheckpoint{30min, 30s};

Json row_of_layout(const Workload& workload, const JobEstimate& estimate) {
  const Layout& layout = workload.layout;
  const Training& training = workload.training.value();
  const RoleMemory fullest = std::ranges::max(estimate.memory, {}, &RoleMemory::share);
  return {{"parallelism",
           {{"tp", layout.tp},
            {"cp", layout.cp},
            {"ep", layout.ep},
            {"pp", layout.pp},
            {"dp", layout.dp},
            {"shard", layout.shard > 0 ? layout.shard : layout.dp}}},
          {"micro_batch", training.micro_batch},
          {"virtual_stages", training.virtual_stages},
          {"zero", training.zero},
          {"recompute", name_of(training.recompute)},
          {"step_s", to_seconds(estimate.step)},
          {"step_range_s", {to_seconds(estimate.range[0]), to_seconds(estimate.range[1])}},
          {"mfu", estimate.throughput.value().mfu},
          {"memory_bytes", std::round(fullest.need.total())}};
}

/// Each setting in turn, from Young's interval and from as many spares as are under repair on average.
Json best_operation(Scenario scenario, const Rehearsed& rehearsed) {
  StudySettings& study = scenario.study.value();
  Pause& checkpoint = scenario.workload.checkpoint.value();
  const double failures = expected_failures(study.failures, scenario.cluster, study.horizon);
  const Duration least = std::max<Duration>(scenario.workload.checkpoint_lag(), rehearsed.step);
  const auto in_minutes = [&](double seconds) {
    return std::max<Duration>(
        std::chrono::ceil<std::chrono::minutes>(from_seconds(std::min(seconds, to_seconds(study.horizon)))),
        least);
  };
  const double interval =
      std::sqrt(2 * to_seconds(checkpoint.takes) * to_seconds(study.horizon) / std::max(failures, 1e-3));
  const double under_repair = failures * ratio(study.failures.repair, study.horizon);
  checkpoint.every = in_minutes(interval);

  Json best;
  const auto weigh = [&] {
    const Json row = sample_row(scenario, rehearsed);
    const double cost =
        row.at("cost").at("total").get<double>() / std::max(row.at("tokens").get<double>(), 1.0) * 1e6;
    if (!best.is_null() && cost >= best.at("cost_per_million_tokens").get<double>()) return;
    best = {{"goodput", row.at("goodput").at("mean")},
            {"cost_per_million_tokens", cost},
            {"checkpoint_every_s", to_seconds(checkpoint.every)},
            {"spares", study.recovery.spares.value()}};
  };
  study.recovery.spares = 0;
  weigh();
  for (const double deviations : {0, 1, 2, 3, 4}) {
    study.recovery.spares = static_cast<int>(std::ceil(under_repair + deviations * std::sqrt(under_repair)));
    weigh();
  }
  study.recovery.spares = best.at("spares").get<int>();
  for (const double factor : {0.7, 1.4, 4.0}) {
    checkpoint.every = in_minutes(factor * interval);
    weigh();
  }
  return best;
}

/// Completes what a cost needs, and says so.
void prepare_study(Scenario& scenario, std::vector<std::string>& warnings) {
  StudySettings& study = scenario.study.value();
  study.trials = std::min(study.trials, kMostPlanTrials);
  // Only the detections are wanted of it, and not its step.
  study.rehearsal_ranks = 1;
  if (!study.price_per_gpu_hour) {
    warnings.emplace_back("the study has no price_per_gpu_hour, so costs are in GPU-hours");
    study.currency = "GPU-hours";
  }
  if (!scenario.workload.checkpoint)
    warnings.emplace_back("the workload has no checkpoint, so one is taken to pause the job for 30 s");
  study.price_per_gpu_hour = study.price_per_gpu_hour.value_or(1);
}

Scenario with_layout(Scenario scenario, const Workload& workload) {
  scenario.workload = workload;
  if (scenario.study) scenario.workload.checkpoint = workload.checkpoint.value_or(kAssumedCheckpoint);
  return scenario;
}

}  // namespace

PlanResult run_plan(const LayoutSpace& space, const PlanOptions& options) {
  PlanResult result{.name = space.scenario.name,
                    .too_large = space.too_large,
                    .scenario = with_whole_paths(to_yaml(space.document), space.folder),
                    .shard = options.shard};
  if (result.shard) result.shard->whole = fingerprint_of(to_yaml(space.document));
  Scenario base = space.scenario;
  std::optional<Rehearsed> rehearsed;
  if (base.study) {
    prepare_study(base, result.warnings);
    const auto replica_size = [](const Workload& each) {
      return each.layout.ranks() / each.layout.dp * each.layout.coupled_replicas();
    };
    const Scenario quickest = with_layout(base, std::ranges::min(space.candidates, {}, replica_size));
    ResultCache cache(std::nullopt);
    while (!result.interrupted && !(rehearsed = rehearse(quickest, cache)))
      result.interrupted = !cache.work(options.jobs, [](std::size_t) {});
    if (result.interrupted) return result;
  }

  std::vector<std::size_t> numbers;
  for (std::size_t number = 0; number < space.candidates.size(); ++number) {
    if (!options.shard || options.shard->holds(number)) numbers.push_back(number);
  }
  const auto weigh = [&](std::size_t i) {
    const Scenario scenario = with_layout(base, space.candidates[numbers[i]]);
    const JobEstimate estimate = estimate_job(scenario);
    Json row = row_of_layout(scenario.workload, estimate);
    row["layout"] = numbers[i];
    row["job"] = summary_of_job(scenario);
    if (scenario.study)
      row.update({{"price_per_gpu_hour", scenario.study->price_per_gpu_hour.value()},
                  {"currency", scenario.study->currency}});
    if (rehearsed) {
      Rehearsed own = *rehearsed;
      own.resharding_step = scaled(estimate.step, ratio(own.resharding_step.value_or(own.step), own.step));
      own.step = estimate.step;
      row.update(best_operation(scenario, own));
    }
    return row.dump();
  };
  result.interrupted = !run_in_processes(
      numbers.size(), options.jobs, weigh,
      [&](std::size_t, const std::string& text) {
        result.rows.push_back(Json::parse(text));
        if (options.on_progress) options.on_progress(result.rows.size(), numbers.size());
      },
      [&](std::size_t i) { return fmt::format("layout {}", numbers[i]); });
  sort_plan(result.rows);
  return result;
}

void sort_plan(std::vector<Json>& rows) {
  std::ranges::sort(rows, {}, [](const Json& row) {
    return std::pair(row.value("cost_per_million_tokens", row.at("step_s").get<double>()),
                     row.at("layout").get<int>());
  });
}

std::string winning_scenario(const PlanResult& result) {
  const Json& row = result.rows.front();
  Node document = parse_document(result.scenario, result.name);
  for (const auto& entry : row.at("parallelism").items()) {
    // Without dp the layout fills a cluster of any size.
    if (entry.key() != "dp" && (entry.key() != "shard" || entry.value() != row.at("parallelism").at("dp")))
      apply_override(document, fmt::format("workload.parallelism.{}={}", entry.key(), entry.value().dump()));
  }
  for (const char* key : {"micro_batch", "virtual_stages", "zero", "recompute"})
    apply_override(document, fmt::format("workload.{}={}", key, row.at(key).dump()));
  if (row.contains("spares")) {
    if (!Field(document)["workload"]["checkpoint"].is_map())
      apply_override(document,
                     fmt::format("workload.checkpoint={{takes: {}}}", to_string(kAssumedCheckpoint.takes)));
    apply_override(document, "workload.checkpoint.every=" + to_string(from_seconds(row.at("checkpoint_every_s"))));
    const bool is_of_study = Field(document)["study"]["recovery"] || !Field(document)["recovery"];
    apply_override(document,
                   fmt::format("{}recovery.spares={}", is_of_study ? "study." : "", row.at("spares").dump()));
    apply_override(document, "study.sweep={}");
  }
  return to_yaml(document);
}

}  // namespace faultline
