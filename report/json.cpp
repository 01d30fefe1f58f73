#include "faultline/report/json.hpp"

#include <fmt/core.h>

#include "faultline/report/estimate.hpp"
#include "faultline/runner/watch/history.hpp"

namespace faultline {
namespace {

Json json_of(const RankStack& stack) {
  return {{"rank", stack.rank},
          {"host", stack.host},
          {"role", stack.is_culprit ? "culprit" : "victim"},
          {"call", stack.call.empty() ? Json() : Json(stack.call)},
          {"frames", stack.frames}};
}

Json json_of(const Diagnosis& diagnosis) {
  Json json{{"class", name_of(diagnosis.fault_class)},
            {"ranks", diagnosis.ranks},
            {"component", name_of(diagnosis.component)},
            {"first_at_s", seconds_or_null(diagnosis.first_at)},
            {"at_s", seconds_or_null(diagnosis.at)},
            {"cleared_at_s", seconds_or_null(diagnosis.cleared_at)},
            {"ambiguous", diagnosis.is_ambiguous},
            {"action", name_of(diagnosis.action)},
            {"evidence", diagnosis.evidence},
            {"hosts", diagnosis.hosts}};
  if (diagnosis.step_cost) json["step_cost"] = *diagnosis.step_cost;
  for (const RankStack& stack : diagnosis.stacks) json["stacks"].push_back(json_of(stack));
  return json;
}

Json json_of(const Imbalance& imbalance) {
  return {{"cause", imbalance.cause},
          {"ranks", imbalance.ranks},
          {"step_cost", or_null(imbalance.step_cost.figure())},
          {"step_cost_range", {imbalance.step_cost.least, imbalance.step_cost.most}},
          {"evidence", imbalance.evidence}};
}

Json json_of(const Suspect& suspect) {
  return {{"ranks", suspect.ranks},
          {"test", suspect.test},
          {"kept", suspect.is_kept},
          {"reason", suspect.reason},
          {"at_s", seconds_or_null(suspect.at)}};
}

Json json_of(const Injected& fault) {
  return {{"kind", fault.kind},
          {"class", name_of(fault.fault_class)},
          {"ranks", fault.ranks},
          {"component", name_of(fault.component)},
          {"at_s", fault.at < kNever ? seconds_or_null(fault.at) : Json()},
          {"first_effect_s", seconds_or_null(fault.first_effect)}};
}

Json json_of(const RightAnswer& answer) {
  return {{"class", name_of(answer.fault_class)}, {"ranks", answer.ranks}};
}

Json json_of(const Verdict& verdict) {
  Json json{{"verdict", name_of(verdict.kind)}, {"latency_s", seconds_or_null(verdict.latency)}};
  for (const Flaw flaw : verdict.flaws) json["flaws"].push_back(name_of(flaw));
  return json;
}

Json json_of(const Recovery& recovery) {
  return {{"policy", recovery.policy},
          {"ranks", recovery.ranks},
          {"at_s", seconds_or_null(recovery.at)},
          {"resumed_at_s", seconds_or_null(recovery.resumed_at)},
          {"steps_lost", recovery.is_loss_known ? Json(recovery.steps_lost) : Json()},
          {"batch_share", recovery.resumed_at ? Json(recovery.batch_share) : Json()}};
}

Json json_of(const real::Weights& weights) {
  return {{"steps", weights.steps},
          {"digest", fmt::format("{:016x}", weights.digest)},
          {"first_loss", weights.first_loss},
          {"loss", weights.loss},
          {"undisturbed", weights.is_undisturbed}};
}

Json json_of(const JobFate& fate) {
  return {{"survived", fate.survived},
          {"recovery_s", seconds_or_null(fate.resumed_after)},
          {"steps_lost", or_null(fate.steps_lost)},
          {"same_weights", or_null(fate.has_same_weights)}};
}

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

void add_insights(Json& json, const Insights& insights) {
  if (!insights.imbalances.empty()) json["imbalances"] = list_of(insights.imbalances);
  if (!insights.suspects.empty()) json["suspects"] = list_of(insights.suspects);
}

Json json_of_steps(const RunResult& result) {
  double total = 0;
  double count = 0;
  for (const Step& step : result.steps.log) {
    total += to_seconds(step.time) * step.count;
    count += step.count;
  }
  Json json{{"completed", result.steps.completed},
            {"median_s", seconds_or_null(result.steps.median)},
            {"mean_s", count > 0 ? Json(total / count) : Json()}};
  json.update(json_of_throughput(result.throughput));
  return json;
}

Json json_of_faults(const RunResult& result) {
  Json faults = list_of(result.injected);
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const FaultDamage& damage = result.damage.by_fault[i];
    faults[i].update({{"step_before_s", seconds_or_null(damage.step_before)},
                      {"step_during_s", seconds_or_null(damage.step_during)},
                      {"lost_gpu_hours", or_null(damage.lost_gpu_hours)}});
  }
  return faults;
}

}  // namespace

std::string to_json(const RunResult& result) {
  Json detectors = Json::object();
  for (const DetectorResult& detector : result.detectors) {
    detectors[std::string(detector.name)] = {{"diagnoses", list_of(detector.diagnoses)},
                                             {"verdicts", list_of(detector.score.verdicts)},
                                             {"missed", list_of(detector.score.missed)}};
    add_insights(detectors[std::string(detector.name)], detector.insights);
  }
  Json json({{"version", kJsonVersion},
             {"scenario", result.scenario},
             {"backend", result.backend},
             {"fidelity", result.simulated ? Json(name_of(result.simulated->fidelity)) : Json()},
             {"seed", result.seed},
             {"ranks", result.ranks},
             {"duration_s", seconds_or_null(result.duration)},
             {"steps", json_of_steps(result)},
             {"memory", json_of_memory(result.memory)},
             {"lost_gpu_hours", or_null(result.damage.lost_gpu_hours)},
             {"goodput", or_null(result.damage.goodput)},
             {"job", result.is_scored || result.script.course ? json_of(result.fate) : Json()},
             {"checkpoint_share", result.damage.checkpoint_share},
             {"interrupted", result.interrupted},
             {"wrong_results", result.workers.wrong_results},
             {"backend_failure", result.backend_failure.empty() ? Json() : Json(result.backend_failure)},
             {"injected", json_of_faults(result)},
             {"detectors", detectors},
             {"warnings", result.warnings},
             {"failures", result.failures},
             {"passed", result.passed()}});
  if (result.recoveries) json["recoveries"] = list_of(*result.recoveries);
  if (result.workers.weights) json["weights"] = json_of(*result.workers.weights);
  return dump(json);
}

Json json_of_event(const DiagnosisEvent& event) {
  Json json{{"version", kJsonVersion}, {"event", name_of(event.kind)}, {"id", event.id},
            {"job", event.job.name},   {"time", iso_time(event.time)}, {"places", Json::array()}};
  json.update(json_of(event.diagnosis));
  for (const Rank rank : event.diagnosis.ranks) {
    const RankInfo& place = event.manifest.ranks[rank];
    json["places"].push_back({{"rank", rank}, {"host", event.manifest.hosts[place.host]}, {"gpu", place.gpu}});
  }
  if (!event.job.slurm_job.empty()) json["slurm_job"] = event.job.slurm_job;
  return json;
}

std::string to_json(const DiagnoseResult& result) {
  Json json({{"version", kJsonVersion},
             {"ranks", result.ranks},
             {"detector", result.detector},
             {"duration_s", seconds_or_null(result.length)},
             {"outcome", name_of(result.outcome)},
             {"diagnoses", list_of(result.diagnoses)},
             {"warnings", result.warnings}});
  add_insights(json, result.insights);
  if (const std::optional<trace::Causes>& found = result.causes) {
    json.update(
        {{"measured_step_s", found->measured_step}, {"step_s", found->replayed_step}, {"causes", Json::array()}});
    for (const trace::Cause& cause : found->causes)
      json["causes"].push_back({{"cause", name_of(cause.kind)},
                                {"ranks", cause.ranks},
                                {"step_s_without", cause.step_without},
                                {"evidence", cause.evidence}});
  }
  return dump(json);
}

}  // namespace faultline
