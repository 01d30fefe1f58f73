#include "faultline/config/load.hpp"

#include <fmt/core.h>

#include "faultline/config/campaign.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

constexpr Bytes kLargestScenario{1 << 20};

void check_root(const Field& root) {
  if (!root.is_map())
    root.fail("this is not a scenario; one has the keys cluster and workload, like the files in scenarios/");
  // A newer file is told so before any of its new keys is called unknown.
  if (const Field version = root["version"]; version && version.integer(1, 1 << 30) > Scenario::kVersion) {
    version.fail(fmt::format("this release reads version {}, not {}; use a newer faultline", Scenario::kVersion,
                             version.text()));
  }
}

/// The file needs no workload. It is checked all the same if it has one.
Scenario read_for_launcher(Node document, const std::string& source, const std::vector<std::string>& launcher) {
  if (Field(document).is_map()) apply_override(document, "workload.command=launcher");
  Scenario scenario = read_scenario(Field(document), source);
  scenario.command = {launcher};
  return scenario;
}

}  // namespace

std::string scenario_text(const std::string& path) {
  if (path != "-") return read_file(path, kLargestScenario);
  static const std::string kInput = read_file("/dev/stdin", kLargestScenario);
  return kInput;
}

Scenario read_scenario(const Field& root, const std::string& source) {
  check_root(root);
  Scenario scenario{.name = source == "-" ? "scenario" : std::filesystem::path(source).stem().string()};
  const std::string folder = std::filesystem::path(source).parent_path();
  Keys keys;
  declare_scenario(keys, scenario, folder);
  keys.read(root);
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
  Scenario scenario;
  const std::string folder;
  Keys keys;
  declare_scenario(keys, scenario, folder);
  keys.read_only(root, name_list("cluster", "communicator"));
  return {scenario.cluster, scenario.communicator};
}

Scenario load_scenario(const std::string& path, const std::vector<std::string>& overrides) {
  return parse_scenario(scenario_text(path), path, overrides);
}

bool is_campaign_file(const std::string& path) {
  return Campaign::is_one(parse_document(scenario_text(path), path));
}

Scenario load_for_launcher(const std::string& path, const std::vector<std::string>& overrides,
                           const std::vector<std::string>& launcher) {
  return read_for_launcher(parse_document(scenario_text(path), path, overrides), path, launcher);
}

Scenario load_for_drill(const std::optional<std::string>& path, const std::vector<std::string>& overrides,
                        const std::vector<std::string>& launcher, int ranks) {
  const std::string source = path.value_or("drill");
  Node document = parse_document(path ? scenario_text(*path) : "{}", source, overrides);
  check_root(Field(document));
  if (const Field recovery = Field(document)["recovery"])
    recovery.fail("a drill tries the job's own recovery; remove this");
  if (!Field(document)["cluster"])
    apply_override(document, fmt::format("cluster={{nodes: {}, gpus_per_node: 1}}", ranks));
  if (!Field(document)["duration"]) apply_override(document, "duration=60s");
  if (!Field(document)["detectors"]) apply_override(document, "detectors=[faultline]");
  return read_for_launcher(std::move(document), source, launcher);
}

Scenario load_case(const std::string& path, const std::vector<std::string>& overrides, int number) {
  Node document = parse_document(scenario_text(path), path, overrides);
  if (!Campaign::is_one(document)) throw InputError(path + " is no campaign; leave out --case");
  return Campaign(std::move(document), path).draw(number);
}

DetectorChoice choose_detector(const std::string& name, const std::vector<std::string>& overrides) {
  Node document{.kind = Node::Kind::kMap, .origin = "--detector"};
  document.children.push_back({.kind = Node::Kind::kScalar, .origin = "--detector", .key = "name", .text = name});
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  return detector_type("").read(Field(document));
}

}  // namespace faultline
