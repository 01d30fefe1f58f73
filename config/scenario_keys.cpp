#include <fmt/core.h>

#include "faultline/config/campaign.hpp"
#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

void declare_telemetry(Keys& keys, TelemetrySettings& settings) {
  keys.add(
      "profile", settings.profile, type::choice<ProbeProfile>(),
      "The probe: that of a PyTorch job, the NCCL plugin alone, or one that sees everything and that no job has");
  keys.add("period", settings.period, type::time(1ms, 1h), "Between two reports of a rank");
  keys.add("loss", settings.loss, type::percentage(1), "The share of reports that are lost");
  keys.add("delay", settings.delay, type::time(), "Of a report, on its way to the detectors");
  keys.add("clock_skew", settings.clock_skew, type::time(), "The most that two ranks' clocks differ");
}

void declare_expectation(Keys& keys, Expectation& expectation, const Cluster& cluster) {
  keys.add("class", expectation.fault_class, type::choice<FaultClass>(), "The class that must be diagnosed")
      .required();
  keys.add("ranks", expectation.ranks, type::ranks(cluster), "The ranks that must be named")
      .by_default("required, unless undetermined")
      .then([&](const Field& field) {
        if (!field && expectation.fault_class != FaultClass::kUndetermined)
          field.fail("a value is needed here; add one");
      });
  keys.add("component", expectation.component, type::maybe(type::choice<Component>()),
           "The part that must be blamed")
      .by_default("any");
  keys.add("within", expectation.within, type::maybe(type::time()),
           "From the fault's first effect to the diagnosis's last refinement")
      .by_default("any time");
}

void declare_job_expectation(Keys& keys, JobExpectation& expectation) {
  keys.add("survives", expectation.survives, type::maybe(type::flag()),
           "It ends well, or still trains at the end of the run")
      .by_default("either");
  keys.add("resumes_within", expectation.resumes_within, type::maybe(type::time(1ms)),
           "From a fault's first effect until it trains again")
      .by_default("any time");
  keys.add("steps_lost_at_most", expectation.steps_lost_at_most, type::maybe(type::count(0, 1 << 30)),
           "In all recoveries together")
      .by_default("any number");
  keys.add("same_weights", expectation.same_weights, type::maybe(type::flag()),
           "It must get the weights of a run without faults, for which a script is run twice")
      .by_default("`false`");
}

void declare_detectors(Keys& keys, Scenario& scenario, const std::string& folder) {
  std::vector<DetectorChoice>& detectors = scenario.detectors;
  keys.add("detectors", detectors, type::list_of(type::referred_to("detector", detector_type(folder))),
           "Those that run")
      .by_default("`[faultline, ccl-d, watchdog]`",
                  [&] {
                    for (const DetectorKind& kind : default_detector_kinds())
                      detectors.push_back({std::string(kind.name), &kind, kind.defaults});
                  })
      .then([&](const Field& field) {
        for (auto choice = detectors.begin(); choice != detectors.end(); ++choice) {
          if (std::ranges::find(detectors.begin(), choice, choice->name, &DetectorChoice::name) != choice)
            field.entries()[choice - detectors.begin()].fail(
                fmt::format("{} is listed twice; keep one, or give one a label", choice->name));
        }
      });
  const auto expectation = type::map_of<Expectation>(
      [&](Keys& inner, Expectation& each) { declare_expectation(inner, each, scenario.cluster); });
  keys.add("expect", scenario.expect, type::maybe(type::list_of(expectation)),
           "The first detector must say all of these and nothing else. [] means no diagnosis")
      .by_default("nothing is judged")
      .then([&](const Field& field) {
        if (field && detectors.empty()) field.fail("there is no detector to judge; list one in 'detectors'");
      });
}

void add_acting_detector(Scenario& scenario, const DetectorChoice& detector) {
  const auto listed = std::ranges::find(scenario.detectors, detector.name, &DetectorChoice::name);
  (listed == scenario.detectors.end() ? scenario.detectors.emplace_back() : *listed) = detector;
}

}  // namespace

void declare_scenario(Keys& keys, Scenario& scenario, const std::string& folder) {
  keys.add("version", keys.local(Scenario::kVersion), type::count(1, Scenario::kVersion), "Of this format");
  keys.add("name", scenario.name, type::text(), "In results and baselines").by_default("the file's");
  keys.add("seed", scenario.seed, type::seed(), "Of all noise and lost reports");
  keys.add("duration", scenario.duration, type::time(1us), "Simulated time; wall time on a real backend");
  keys.add_map("cluster", [&](Keys& inner) { declare_cluster(inner, scenario.cluster); }).required();
  keys.add_map("workload", [&](Keys& inner) { declare_workload(inner, scenario, folder); });
  keys.add_map("communicator",
               [&](Keys& inner) { declare_communicator(inner, scenario.communicator, scenario.cluster); });
  keys.add_map("telemetry", [&](Keys& inner) { declare_telemetry(inner, scenario.telemetry); });
  keys.add("faults", scenario.faults, type::list_of(fault_type(scenario)), "What is injected");
  declare_detectors(keys, scenario, folder);
  keys.add("expect_job", scenario.expect_job, type::maybe(type::map_of<JobExpectation>(declare_job_expectation)),
           "What must become of the job itself");
  keys.add("recovery", scenario.recovery,
           type::maybe(type::referred_to("recovery", recovery_type(scenario, folder))),
           "Acts on a detector's diagnoses")
      .then([&](const Field&) {
        if (scenario.recovery) add_acting_detector(scenario, scenario.recovery->detector);
      });
  keys.add("study", scenario.study, type::maybe(study_type(scenario, folder)),
           "Weeks of failures, for the command study");
  keys.add("campaign", keys.local(std::optional<CampaignSettings>{}),
           type::maybe(type::map_of<CampaignSettings>(declare_campaign)),
           "Makes the file many scenarios, for the command suite");
  keys.first([](const Field& root) {
    if (const Field campaign = root["campaign"])
      campaign.fail("this file is a campaign; run it with 'faultline suite', or one of its cases with --case N");
  });
  keys.finally([&](const Field& root) {
    if (std::optional<TracedJob>& traced = scenario.workload.traced) {
      const Field cluster = root["cluster"];
      if (!root["workload"]["links"] && (cluster["gpu"] || cluster["pools"] || cluster["nic"]["bandwidth"]))
        traced->links = TraceLinks::kCluster;
      const auto check_policy = [](const RecoverySettings& recovery, const Field& field) {
        const std::string_view name = recovery.policy->name;
        if (name != "restart" && name != "restart_on_hang" && name != "replace")
          field.fail("a traced job cannot go on with fewer ranks; use restart or replace");
      };
      if (scenario.recovery) check_policy(*scenario.recovery, root["recovery"]);
      if (scenario.study) check_policy(scenario.study->recovery, root["study"]);
    }
    if (scenario.study && !scenario.workload.is_described())
      root["study"].fail("a study simulates the job, so the workload needs a model or a step besides its command");
    if (scenario.recovery && scenario.recovery->drill && !scenario.study)
      root["recovery"]["drill"].fail("only a study takes its times from a drill; remove this, or add a study");
    if (scenario.recovery && scenario.recovery->detection_time && !scenario.study)
      root["recovery"]["detection_time"].fail(
          "a run acts on what a detector says; remove this, or set that detector's hang_after");
  });
}

std::vector<NamedForm> scenario_forms() {
  Scenario scenario;
  const std::string folder;
  Keys keys;
  declare_scenario(keys, scenario, folder);
  return {{"scenario", keys.form()},
          {"gpu", gpu_type().form()},
          {"step", step_type(scenario.workload.layout, scenario.cluster).form()},
          {"detector", detector_type(folder).form()},
          {"recovery", recovery_type(scenario, folder).form()}};
}

}  // namespace faultline
