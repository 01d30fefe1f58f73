#include "faultline/config/drill_result.hpp"
#include "faultline/config/kind_settings.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

/// Also the name or the label of one that the scenario lists.
ValueType<DetectorChoice> acting_detector(const Scenario& scenario, const std::string& folder) {
  const ValueType<DetectorChoice> any = type::referred_to("detector", detector_type(folder));
  const auto read = [&scenario, any](const Field& field) {
    const auto listed = std::ranges::find_if(scenario.detectors,
                                             [&](const DetectorChoice& choice) { return field.is(choice.name); });
    return listed != scenario.detectors.end() ? *listed : any.read(field);
  };
  return {read, any.write, [any] { return type::any_of({any.form(), type::text().form()}); }};
}

ValueType<int> spare_nodes() {
  ValueType<int> spares = type::count(0, kMostRanks);
  spares.read = [count = spares.read](const Field& field) {
    if (std::isalpha(static_cast<unsigned char>(field.text()[0])) != 0)
      field.fail("give a number of nodes, or 'unlimited'");
    return count(field);
  };
  return spares;
}

void declare_recovery(Keys& keys, RecoverySettings& settings, const Scenario& scenario,
                      const std::string& folder) {
  keys.add("policy", settings.policy, type::row_of(policies(), "policy"), "What is done about a diagnosis");
  keys.add("detector", settings.detector, acting_detector(scenario, folder), "The one that is acted on")
      .by_default("the first", [&] {
        const DetectorKind& ours = detector_kinds().front();
        settings.detector = scenario.detectors.empty()
                                ? DetectorChoice{std::string(ours.name), &ours, ours.defaults}
                                : scenario.detectors.front();
      });
  auto& drill = keys.local(settings.drill ? std::optional(settings.drill->path) : std::nullopt);
  keys.add("drill", drill, type::maybe(type::text()),
           "In a study: the result of a drill, whose times stand for the detector's, and for the next two unless "
           "they are given")
      .then([&](const Field& field) {
        if (drill)
          field.parsed([&](std::string_view) { return adopt_drill(path_beside(*drill, folder), settings), true; });
      });
  keys.add("restart_time", settings.restart_time, type::time(),
           "From the decision to restart until the job trains again");
  keys.add("reconfigure_time", settings.reconfigure_time, type::time(),
           "The same for any other change, unless copying the state takes longer");
  keys.add("manual_time", settings.manual_time, type::time(),
           "In a study: people find a hang that the detector did not after this long");
  keys.add("step_overhead", settings.step_overhead, type::percentage(10),
           "In a study: by how much the policy lengthens a healthy step")
      .written_if([&] { return settings.step_overhead > 0; });
  keys.add("keep_below", settings.keep_below, type::percentage(1),
           "A straggler that costs the step less than this is kept")
      .written_if([&] { return settings.keep_below > 0; });
  keys.add("spares", settings.spares, type::or_word("unlimited", spare_nodes()), "Nodes, on top of the cluster's")
      .by_default("`unlimited`, or those that used_per_domain leaves", [&] {
        const Cluster& cluster = scenario.cluster;
        if (cluster.spare_gpus_per_domain == 0) return;
        const int domains = cluster.domain_of(cluster.ranks() - 1) + 1;
        settings.spares = domains * cluster.spare_gpus_per_domain / cluster.gpus_per_node;
      });
  keys.add("spares_first", settings.spares_first, type::flag(),
           "A policy that can go without a spare still takes one while there is any");
  for (const Setting* setting : settings_of_all(policies(), &Policy::settings))
    add_setting(keys, *setting, settings.of_policies, scenario.cluster);
  keys.add("detection_time", settings.detection_time, type::maybe(type::time()),
           "In a study: a right diagnosis after this long, in place of the detector's");
  keys.add("repair", settings.repair, type::maybe(type::time()), "What was taken out comes back after this long")
      .by_default("never, in a run");
}

}  // namespace

ValueType<RecoverySettings> recovery_type(const Scenario& scenario, const std::string& folder) {
  return type::map_of<RecoverySettings>(
      [&](Keys& keys, RecoverySettings& settings) { declare_recovery(keys, settings, scenario, folder); });
}

RecoverySettings default_recovery(const Scenario& scenario, const std::string& folder) {
  return recovery_type(scenario, folder).read(Field(Node{.kind = Node::Kind::kMap}));
}

}  // namespace faultline
