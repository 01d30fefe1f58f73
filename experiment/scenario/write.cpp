#include "faultline/experiment/scenario/write.hpp"

#include <yaml-cpp/emitter.h>

#include "faultline/experiment/json_value.hpp"

namespace faultline {
namespace {

Json json_of(const Pool& pool) {
  const Gpu& gpu = pool.gpu;
  return {{"nodes", pool.nodes},
          {"gpu",
           {{"preset", gpu.preset},
            {"vendor", name_of(gpu.vendor)},
            {"tflops", gpu.tflops},
            {"efficiency", percentage_to_string(gpu.efficiency)},
            {"memory", to_string(gpu.memory)},
            {"memory_bandwidth", to_string(gpu.memory_bandwidth)},
            {"pcie_bandwidth", to_string(gpu.pcie_bandwidth)},
            {"nvlink_bandwidth", to_string(gpu.nvlink_bandwidth)},
            {"nvlink_latency", to_string(gpu.nvlink_latency)},
            {"launch_latency", to_string(gpu.launch_latency)},
            {"relay_efficiency", percentage_to_string(gpu.relay_efficiency)},
            {"nvls_efficiency", percentage_to_string(gpu.nvls_efficiency)},
            {"ll_bandwidth", to_string(gpu.ll_bandwidth)}}}};
}

Json json_of(const Nic& nic) {
  Json step_time;
  for (const Protocol protocol : kProtocols)
    step_time[std::string(name_of(protocol))] = to_string(nic.step_time[static_cast<std::size_t>(protocol)]);
  return {{"per_node", nic.per_node},
          {"bandwidth", to_string(nic.bandwidth)},
          {"latency", to_string(nic.latency)},
          {"efficiency", percentage_to_string(nic.efficiency)},
          {"send_efficiency", percentage_to_string(nic.send_efficiency)},
          {"step_time", step_time},
          {"send_time", to_string(nic.send_time)},
          {"handshake", to_string(nic.handshake)},
          {"ll128", nic.allows_ll128},
          {"tuner_overhead", to_string(nic.tuner_overhead)}};
}

Json json_of(const Cluster& cluster) {
  Json json;
  if (cluster.pools.size() == 1) {
    json = json_of(cluster.pools.front());
  } else {
    for (const Pool& pool : cluster.pools) json["pools"].push_back(json_of(pool));
  }
  const Fabric& fabric = cluster.fabric;
  json.update({{"gpus_per_node", cluster.gpus_per_node},
               {"nvlink_domain", cluster.nvlink_domain},
               {"nic", json_of(cluster.nic)},
               {"fabric",
                {{"kind", name_of(fabric.kind)},
                 {"nodes_per_leaf", fabric.nodes_per_leaf},
                 {"oversubscription", fabric.oversubscription},
                 {"spine_latency", to_string(fabric.spine_latency)},
                 {"routing", name_of(fabric.routing)}}},
               {"cross_vendor", name_of(cluster.cross_vendor)},
               {"host",
                {{"socket_bandwidth", to_string(cluster.host.socket_bandwidth)},
                 {"reduce_bandwidth", to_string(cluster.host.reduce_bandwidth)},
                 {"latency", to_string(cluster.host.latency)}}},
               {"power_headroom", percentage_to_string(cluster.power_headroom)}});
  return json;
}

Json json_of(const CommunicatorSettings& settings) {
  return {{"algorithm", settings.algorithm ? name_of(*settings.algorithm) : "auto"},
          {"protocol", settings.protocol ? name_of(*settings.protocol) : "auto"},
          {"channels", settings.channels ? Json(*settings.channels) : Json("auto")}};
}

Json json_of(const Model& model) {
  if (!model.preset.empty()) return model.preset;
  return {{"layers", model.layers},   {"hidden", model.hidden},
          {"heads", model.heads},     {"kv_heads", model.kv_heads},
          {"ffn", model.ffn},         {"vocabulary", model.vocabulary},
          {"experts", model.experts}, {"experts_per_token", model.experts_per_token},
          {"gated", model.gated}};
}

Json json_of(const std::vector<StepEntry>& step) {
  Json list = Json::array();
  for (const StepEntry& entry : step) {
    const Signature& signature = entry.signature;
    if (entry.kind == StepEntry::Kind::kRepeat) {
      list.push_back({{"repeat", entry.repeat}, {"step", json_of(entry.body)}});
    } else if (entry.kind == StepEntry::Kind::kCompute) {
      list.push_back({{"op", "compute"}, {"time", to_string(entry.time)}});
    } else {
      list.push_back({{"op", name_of(signature.op)}, {"group", name_of(entry.group)}});
      if (signature.op != Op::kBarrier)
        list.back().update({{"size", to_string(signature.size)}, {"dtype", name_of(signature.type)}});
    }
  }
  return list;
}

Json json_of(const std::optional<Pause>& pause) {
  if (!pause) return "none";
  return {{"every", to_string(pause->every)}, {"takes", to_string(pause->takes)}};
}

Json json_of(const Workload& workload) {
  const auto [tp, cp, ep, dp, pp] = workload.layout;
  Json json{{"parallelism", {{"tp", tp}, {"cp", cp}, {"ep", ep}, {"dp", dp}, {"pp", pp}}}};
  if (!workload.is_described()) return json;
  if (const std::optional<Training>& training = workload.training) {
    json.update({{"model", json_of(training->model)},
                 {"sequence_length", training->sequence_length},
                 {"global_batch", training->global_batch},
                 {"micro_batch", training->micro_batch},
                 {"virtual_stages", training->virtual_stages},
                 {"tp_overlap", percentage_to_string(training->tp_overlap)},
                 {"gradient_dtype", name_of(training->gradient_type)},
                 {"zero", training->zero},
                 {"recompute", name_of(training->recompute)}});
  } else {
    json["step"] = json_of(workload.step);
  }
  json["process_groups"] = name_of(workload.process_groups);
  json["train_steps"] = workload.train_steps;
  json["checkpoint"] = json_of(workload.checkpoint);
  if (const std::optional<Storage>& storage = workload.storage)
    json["checkpoint"].update({{"storage_bandwidth", to_string(storage->bandwidth)},
                               {"size", to_string(storage->size)},
                               {"asynchronous", storage->is_asynchronous}});
  json["noise"] = {{"jitter", percentage_to_string(workload.noise.jitter)},
                   {"gpu_spread", percentage_to_string(workload.noise.gpu_spread)},
                   {"sequence_imbalance", percentage_to_string(workload.noise.sequence_imbalance)},
                   {"gc_pause", json_of(workload.noise.gc_pause)}};
  if (workload.noise.network > 0) json["noise"]["network"] = percentage_to_string(workload.noise.network);
  return json;
}

Json json_of(const Fault& fault) {
  Json json{{"kind", fault.kind->name}};
  if (fault.target.kind == Target::Kind::kRanks) {
    json["ranks"] = fault.target.ranks;
  } else {
    json[fault.target.kind == Target::Kind::kNode ? "node" : "switch"] = fault.target.index;
  }
  json["at"] = to_string(fault.at);
  if (fault.lasts) json["for"] = to_string(*fault.lasts);
  const Json settings{{"factor", fault.factor},          {"load", percentage_to_string(fault.load)},
                      {"delay", to_string(fault.delay)}, {"period", to_string(fault.period)},
                      {"down", to_string(fault.down)},   {"what", name_of(fault.what)},
                      {"link", name_of(fault.link)},     {"silent", fault.silent}};
  for (const std::string_view key : fault.kind->settings) json[std::string(key)] = settings.at(std::string(key));
  return json;
}

Json json_of(const Expectation& expectation) {
  Json json{{"class", name_of(expectation.fault_class)}, {"ranks", expectation.ranks}};
  if (expectation.component) json["component"] = name_of(*expectation.component);
  if (expectation.within) json["within"] = to_string(*expectation.within);
  return json;
}

Json json_of(const DetectorChoice& choice) {
  if (choice.kind == nullptr)
    return {{"name", choice.name}, {"command", choice.command}, {"encoding", name_of(choice.encoding)}};
  Json json{{"name", choice.kind->name}};
  if (choice.name != choice.kind->name) json["label"] = choice.name;
  for (const auto& [key, time] : kTimeSettings) {
    if (choice.settings.*time > 0s) json[key] = to_string(choice.settings.*time);
  }
  for (const auto& [key, number] : kNumberSettings) {
    if (choice.settings.*number > 0) json[key] = choice.settings.*number;
  }
  return json;
}

Json json_of(const RecoverySettings& settings) {
  Json json{{"policy", settings.policy->name},
            {"detector", json_of(settings.detector)},
            {"restart_time", to_string(settings.restart_time)},
            {"reconfigure_time", to_string(settings.reconfigure_time)},
            {"manual_time", to_string(settings.manual_time)},
            {"spares", settings.spares ? Json(*settings.spares) : Json("unlimited")},
            {"spares_first", settings.spares_first},
            {"rack_power", percentage_to_string(settings.rack_power)},
            {"power_exponent", settings.power_exponent}};
  if (settings.detection_time) json["detection_time"] = to_string(*settings.detection_time);
  if (settings.repair) json["repair"] = to_string(*settings.repair);
  return json;
}

Json json_of(const FailureModel& model) {
  Json json;
  if (model.trace) {
    json["trace"] = model.trace->path;
    if (model.trace->population) json["trace_nodes"] = *model.trace->population;
  } else {
    json["per_1000_node_days"] = model.per_1000_node_days;
    for (const auto& [kind, share] : model.mix) json["mix"][std::string(kind->name)] = percentage_to_string(share);
  }
  json.update({{"repair", to_string(model.repair)},
               {"repair_times", name_of(model.repair_times)},
               {"slow_factor", model.slow_factor}});
  for (const auto& [key, block] : {std::pair("racks", model.racks), std::pair("switches", model.switches)})
    json[key] = {
        {"per_1000_days", block.per_1000_days}, {"nodes", block.nodes}, {"repair", to_string(block.repair)}};
  return json;
}

Json json_of(const StudySettings& study) {
  Json json{{"horizon", to_string(study.horizon)},      {"trials", study.trials},
            {"failures", json_of(study.failures)},      {"recovery", json_of(study.recovery)},
            {"rehearsal_ranks", study.rehearsal_ranks}, {"rehearsals", study.rehearsals}};
  if (study.price_per_gpu_hour) json["price_per_gpu_hour"] = *study.price_per_gpu_hour;
  if (!study.sweep.children.empty()) json["sweep"] = value_of(study.sweep);
  return json;
}

Json json_of(const Scenario& scenario) {
  const TelemetrySettings& telemetry = scenario.telemetry;

  Json json{{"version", Scenario::kVersion},
            {"name", scenario.name},
            {"seed", scenario.seed},
            {"duration", to_string(scenario.duration)},
            {"cluster", json_of(scenario.cluster)},
            {"workload", json_of(scenario.workload)},
            {"communicator", json_of(scenario.communicator)},
            {"telemetry",
             {{"profile", name_of(telemetry.profile)},
              {"period", to_string(telemetry.period)},
              {"loss", percentage_to_string(telemetry.loss)},
              {"delay", to_string(telemetry.delay)},
              {"clock_skew", to_string(telemetry.clock_skew)}}},
            {"faults", Json::array()},
            {"detectors", Json::array()}};
  if (scenario.command) json["workload"]["command"] = scenario.command->words;
  for (const Fault& fault : scenario.faults) json["faults"].push_back(json_of(fault));
  for (const DetectorChoice& choice : scenario.detectors) json["detectors"].push_back(json_of(choice));
  if (scenario.expect) {
    json["expect"] = Json::array();
    for (const Expectation& expectation : *scenario.expect) json["expect"].push_back(json_of(expectation));
  }
  if (scenario.recovery) json["recovery"] = json_of(*scenario.recovery);
  if (scenario.study) json["study"] = json_of(*scenario.study);
  return json;
}

/// Plain values, or lists of them.
bool fits_one_line(const Json& json) {
  constexpr std::size_t kMostEntries = 9;
  return (json.is_array() || json.size() <= kMostEntries) &&
         std::all_of(json.begin(), json.end(), [&](const Json& child) {
           return child.is_primitive() || (json.is_object() && child.is_array() && fits_one_line(child));
         });
}

void emit(YAML::Emitter& out, const Json& json) {
  if (json.is_null()) {
    out << YAML::Null;
    return;
  }
  if (json.is_primitive()) {
    out << (json.is_string() ? json.get<std::string>() : json.dump());
    return;
  }
  if (fits_one_line(json)) out << YAML::Flow;
  out << (json.is_object() ? YAML::BeginMap : YAML::BeginSeq);
  for (const auto& entry : json.items()) {
    if (json.is_object()) out << YAML::Key << entry.key() << YAML::Value;
    emit(out, entry.value());
  }
  out << (json.is_object() ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

Json value_of(const Node& node) {
  if (node.kind == Node::Kind::kNull) return {};
  if (node.kind == Node::Kind::kScalar) {
    const Json parsed = Json::parse(node.text, nullptr, false);
    return parsed.is_number() || parsed.is_boolean() ? parsed : Json(node.text);
  }
  Json json = node.kind == Node::Kind::kMap ? Json::object() : Json::array();
  for (const Node& child : node.children)
    (json.is_object() ? json[child.key] : json.emplace_back()) = value_of(child);
  return json;
}

std::string to_yaml(const Scenario& scenario) {
  YAML::Emitter out;
  emit(out, json_of(scenario));
  return std::string(out.c_str()) + '\n';
}

std::string to_json(const Scenario& scenario) { return dump(json_of(scenario)); }

}  // namespace faultline
