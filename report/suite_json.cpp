#include "faultline/report/suite.hpp"
#include "faultline/runner/merge/merge.hpp"
#include "faultline/runner/suite/outcome_json.hpp"

namespace faultline {
namespace {

void put(Json& json, const std::string& key, const std::optional<Estimate>& estimate) {
  json[key] = estimate ? Json(estimate->value) : Json();
  json[key + "_ci95"] = estimate ? Json::array({estimate->low, estimate->high}) : Json();
}

Json json_of(const std::optional<DetectorSummary::Latency>& latency) {
  Json json;
  if (!latency) return json;
  put(json, "p50", latency->median);
  put(json, "p95", latency->p95);
  json["max"] = latency->most;
  return json;
}

Json json_of(const DetectorSummary& summary) {
  Json json{{"faulty_runs", summary.faulty_runs}, {"healthy_runs", summary.healthy_runs}};
  put(json, "exact", summary.exact);
  for (const DetectorSummary::Share& share : summary.shares) put(json, share.key, share.estimate);
  json["wrong_accusations"] = summary.wrong_accusations ? Json(*summary.wrong_accusations) : Json();
  json.update({{"false_alarms", summary.false_alarms}, {"healthy_hours", summary.healthy_hours}});
  put(json, "false_alarms_per_hour", summary.false_alarms_per_hour);
  json.update({{"latency_s", json_of(summary.latency)},
               {"first_alarm_s", json_of(summary.first_alarm)},
               {"confusion", summary.confusion},
               {"classes", Json::object()},
               {"kinds", Json::object()}});
  for (const auto& [truth, of_class] : summary.classes) {
    Json& entry = json["classes"][truth] = {
        {"runs", of_class.runs}, {"answers", of_class.answers}, {"latency_s", json_of(of_class.latency)}};
    put(entry, "exact", of_class.exact);
    put(entry, "found", of_class.found);
  }
  for (const auto& [kind, of_kind] : summary.kinds) {
    Json& entry = json["kinds"][kind] = {
        {"weakest_tried", of_kind.weakest_tried},
        {"weakest_seen", of_kind.weakest_seen ? Json(*of_kind.weakest_seen) : Json()},
        {"strongest_missed", of_kind.strongest_missed ? Json(*of_kind.strongest_missed) : Json()}};
    put(entry, "exact_in_weakest_quarter", of_kind.exact_in_weakest_quarter);
  }
  return json;
}

Json json_of(const BlindSpots& spots) {
  Json json{{"weakest", Json::array()}, {"smallest", Json()}};
  for (const BlindSpots::Weakest& each : spots.weakest)
    json["weakest"].push_back(
        {{"kind", each.kind}, {"measure", each.measure}, {"jobs", each.jobs}, {"strengths", each.strengths}});
  if (const auto& smallest = spots.smallest) {
    json["smallest"] = {{"case", smallest->from_case},
                        {"ranks", smallest->ranks},
                        {"truth", smallest->truth},
                        {"said", smallest->said},
                        {"scenario", smallest->scenario}};
  }
  return json;
}

}  // namespace

std::string to_json(const SuiteResult& result) {
  Json json{{"version", kJsonVersion},     {"runs", result.outcomes.size()}, {"complete", result.is_complete()},
            {"passed", result.passed()},   {"detectors", Json::object()},    {"regressions", Json::array()},
            {"warnings", result.warnings}, {"cases", Json::array()}};
  for (const DetectorSummary& summary : result.detectors) json["detectors"][summary.name] = json_of(summary);
  for (const Regression& regression : result.regressions) {
    json["regressions"].push_back({{"case", regression.case_name},
                                   {"detector", regression.detector.empty() ? Json() : Json(regression.detector)},
                                   {"reason", regression.reason},
                                   {"replay", regression.replay}});
  }
  for (const CaseOutcome& outcome : result.outcomes) json["cases"].push_back(json_of(outcome));
  if (result.blind_spots) json["blind_spots"] = json_of(*result.blind_spots);
  if (result.shard) json["shard"] = json_of(*result.shard);
  return dump(json);
}

}  // namespace faultline
