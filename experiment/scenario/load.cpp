#include "faultline/experiment/scenario/load.hpp"

#include <fmt/core.h>

#include "faultline/core/files.hpp"
#include "faultline/experiment/scenario/campaign.hpp"
#include "faultline/experiment/scenario/sections.hpp"

namespace faultline {
namespace {

TelemetrySettings read_telemetry(const Field& field) {
  field.allow_keys(name_list("profile", "period", "loss", "delay", "clock_skew"));
  TelemetrySettings settings;
  if (const Field profile = field["profile"]) settings.profile = profile.choice<ProbeProfile>();
  if (const Field period = field["period"]) {
    settings.period = period.time(1ms);
    if (settings.period > 1h) period.fail("use at most 1h");
  }
  if (const Field loss = field["loss"]) settings.loss = loss.percentage(1);
  if (const Field delay = field["delay"]) settings.delay = delay.time();
  if (const Field skew = field["clock_skew"]) settings.clock_skew = skew.time();
  return settings;
}

Expectation read_expectation(const Field& field, const Cluster& cluster) {
  field.allow_keys(name_list("class", "ranks", "component", "within"));
  Expectation expectation{.fault_class = field["class"].choice<FaultClass>()};
  if (field["ranks"] || expectation.fault_class != FaultClass::kUndetermined) {
    expectation.ranks = read_ranks(field["ranks"], cluster);
  }
  if (const Field component = field["component"]) expectation.component = component.choice<Component>();
  if (const Field within = field["within"]) expectation.within = within.time();
  return expectation;
}

void check_root(const Field& root) {
  if (!root.is_map())
    root.fail("this is not a scenario; one has the keys cluster and workload, like the files in scenarios/");
  // A newer file is told so before any of its new keys is called unknown.
  if (const Field version = root["version"]; version && version.integer(1, 1 << 30) > Scenario::kVersion) {
    version.fail(fmt::format("this release reads version {}, not {}; use a newer faultline", Scenario::kVersion,
                             version.text()));
  }
  root.allow_keys(name_list("version", "name", "seed", "duration", "cluster", "workload", "communicator",
                            "telemetry", "faults", "detectors", "expect", "recovery", "study", "campaign"));
}

}  // namespace

Scenario read_scenario(const Field& root, const std::string& source) {
  check_root(root);
  if (const Field campaign = root["campaign"])
    campaign.fail("this file is a campaign; run it with 'faultline suite', or one of its cases with --case N");

  Scenario scenario{.name = root["name"] ? root["name"].text() : std::filesystem::path(source).stem().string()};
  if (const Field seed = root["seed"]) scenario.seed = seed.unsigned_integer();
  if (const Field duration = root["duration"]) scenario.duration = duration.time(1us);
  scenario.cluster = read_cluster(root["cluster"]);
  scenario.workload = read_workload(root["workload"], scenario.cluster);
  scenario.communicator = read_communicator(root["communicator"], scenario.cluster);
  scenario.telemetry = read_telemetry(root["telemetry"]);
  for (const Field& fault : root["faults"].entries()) {
    scenario.faults.push_back(read_fault(fault, scenario.cluster, scenario.duration));
  }
  const std::string folder = std::filesystem::path(source).parent_path();
  if (const Field command = root["workload"]["command"]) scenario.command = {read_command(command), folder};
  if (root["study"] && !scenario.workload.is_described())
    root["study"].fail("a study simulates the job, so the workload needs a model or a step besides its command");
  scenario.detectors = read_detectors(root["detectors"], folder);
  if (const Field expect = root["expect"]) {
    if (scenario.detectors.empty()) expect.fail("there is no detector to judge; list one in 'detectors'");
    scenario.expect.emplace();
    for (const Field& entry : expect.entries())
      scenario.expect->push_back(read_expectation(entry, scenario.cluster));
  }
  if (const Field recovery = root["recovery"]) {
    scenario.recovery = read_recovery(recovery, scenario, folder);
    if (scenario.recovery->detection_time && !root["study"])
      recovery["detection_time"].fail(
          "a run acts on what a detector says; remove this, or set that detector's hang_after");
    const DetectorChoice& detector = scenario.recovery->detector;
    const auto listed = std::ranges::find(scenario.detectors, detector.name, &DetectorChoice::name);
    (listed == scenario.detectors.end() ? scenario.detectors.emplace_back() : *listed) = detector;
  }
  if (root["study"]) scenario.study = read_study(root["study"], scenario, folder);
  return scenario;
}

Scenario parse_scenario(const std::string& text, const std::string& source,
                        const std::vector<std::string>& overrides) {
  return read_scenario(Field(parse_document(text, source, overrides)), source);
}

Platform parse_platform(const std::string& text, const std::string& source,
                        const std::vector<std::string>& overrides) {
  const Node document = parse_document(text, source, overrides);
  const Field root(document);
  check_root(root);
  const Cluster cluster = read_cluster(root["cluster"]);
  return {cluster, read_communicator(root["communicator"], cluster)};
}

Scenario load_scenario(const std::string& path, const std::vector<std::string>& overrides) {
  return parse_scenario(read_file(path, kLargestScenario), path, overrides);
}

bool is_campaign_file(const std::string& path) {
  return Campaign::is_one(parse_document(read_file(path, kLargestScenario), path));
}

Scenario load_for_launcher(const std::string& path, const std::vector<std::string>& overrides,
                           const std::vector<std::string>& launcher) {
  // The file needs no workload. It is checked all the same if it has one.
  Node document = parse_document(read_file(path, kLargestScenario), path, overrides);
  if (Field(document).is_map()) apply_override(document, "workload.command=launcher");
  Scenario scenario = read_scenario(Field(document), path);
  scenario.command = {launcher};
  return scenario;
}

Scenario load_case(const std::string& path, const std::vector<std::string>& overrides, int number) {
  Node document = parse_document(read_file(path, kLargestScenario), path, overrides);
  if (!Campaign::is_one(document)) throw InputError(path + " is no campaign; leave out --case");
  return Campaign(std::move(document), path).draw(number);
}

DetectorChoice choose_detector(const std::string& name, const std::vector<std::string>& overrides) {
  Node document{.kind = Node::Kind::kMap, .origin = "--detector"};
  document.children.push_back({.kind = Node::Kind::kScalar, .origin = "--detector", .key = "name", .text = name});
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  return read_detector(Field(document), "");
}

}  // namespace faultline
