#include "faultline/experiment/scenario/schema.hpp"

#include <fmt/format.h>

#include "faultline/core/workload/layout.hpp"
#include "faultline/experiment/json_value.hpp"
#include "faultline/experiment/scenario/scenario.hpp"

namespace faultline {
namespace schema {
namespace {

struct Key {
  std::string_view name;
  Json form;
  std::string_view help;
};

Json single(const char* keyword, Json value) {
  Json form;
  form[keyword] = std::move(value);
  return form;
}

Json defined(std::string_view name) { return single("$ref", fmt::format("#/definitions/{}", name)); }
Json typed(const char* type) { return single("type", type); }
Json either(Json first, Json second) {
  return single("anyOf", Json::array({std::move(first), std::move(second)}));
}
Json text_like(const std::string& pattern) { return {{"type", "string"}, {"pattern", pattern}}; }
Json list_of(Json entry) { return {{"type", "array"}, {"items", std::move(entry)}}; }

Json map_of(const std::vector<Key>& keys, const std::vector<std::string_view>& required = {}) {
  Json form{{"type", "object"}, {"additionalProperties", false}};
  for (const Key& key : keys) {
    // The loader takes an empty value for an absent one.
    Json& property = form["properties"][std::string(key.name)] = either(key.form, typed("null"));
    if (!key.help.empty()) property["description"] = key.help;
  }
  if (!required.empty()) form["required"] = required;
  return form;
}

/// The list is for completion, and the pattern lets through what the loader does: any case, and any dashes.
Json one_of(std::span<const std::string_view> names) {
  std::vector<std::string> patterns;
  for (const std::string_view name : names) {
    std::vector<std::string> letters;
    for (const char c : lower_case(name)) {
      if (std::isalnum(c) != 0) letters.push_back(fmt::format("[{}{:c}]", c, std::toupper(c)));
    }
    patterns.push_back(fmt::format("{}", fmt::join(letters, "[-_ ]*")));
  }
  return either(single("enum", names), text_like(fmt::format("^({})$", fmt::join(patterns, "|"))));
}

Json one_in(const auto& table, const auto& name) {
  std::vector<std::string_view> names;
  names.reserve(table.size());
  for (const auto& row : table) names.push_back(std::invoke(name, row));
  return one_of(names);
}

template <class Enum>
Json one_value() {
  return one_of(names_of(Enum{}));
}

Json or_word(const char* word, Json form) { return either(std::move(form), one_of(name_list(word))); }

struct Definition {
  std::string_view name;
};

void to_json(Json& json, const Definition& definition) { json = defined(definition.name); }

constexpr Definition kCount{"count"};
constexpr Definition kNumber{"number"};
constexpr Definition kTime{"time"};
constexpr Definition kSize{"size"};
constexpr Definition kRate{"rate"};
constexpr Definition kShare{"percentage"};
constexpr Definition kTruth{"truth"};
constexpr Definition kText{"text"};
constexpr Definition kRanks{"ranks"};

Json gpu() {
  const Json preset = one_in(gpu_presets(), &Gpu::preset);
  return either(
      preset,
      map_of({{"preset", preset, "The GPU whose figures the others change"},
              {"vendor", one_value<Vendor>(), "GPUs of one vendor share a collective library"},
              {"tflops", kNumber, "The dense BF16 peak"},
              {"efficiency", kShare, "The share of the peak that matrix products reach"},
              {"memory", kSize},
              {"memory_bandwidth", kRate},
              {"pcie_bandwidth", kRate},
              {"nvlink_bandwidth", kRate, "What a ring gets of the port, each way"},
              {"nvlink_latency", kTime, "Of one hop"},
              {"launch_latency", kTime, "Of an op's start"},
              {"relay_efficiency", kShare, "Of the NVLink port, in an op that crosses the network"},
              {"nvls_efficiency", kShare, "Of the NVLink port, when the switch reduces; 0% turns NVLS off"},
              {"ll_bandwidth", kRate, "The most that the LL protocol moves in a domain"}},
             {"preset"}));
}

Json nic() {
  return map_of({{"per_node", kCount, "One for each GPU by default"},
                 {"bandwidth", kRate, "The line rate; 400Gbps by default"},
                 {"latency", kTime, "Of a small message"},
                 {"efficiency", kShare, "Of the line rate, in rings"},
                 {"send_efficiency", kShare, "Of the line rate, in sends"},
                 {"step_time", map_of({{"ll", kTime}, {"ll128", kTime}, {"simple", kTime}}),
                  "The least time between a ring's steps"},
                 {"send_time", kTime, "The least time between an all-to-all's sends"},
                 {"handshake", kTime, "Added to a step whose message has 16 KiB or more"},
                 {"ll128", kTruth, "Whether NCCL allows LL128 across the network"},
                 {"tuner_overhead", kTime, "NCCL_NET_OVERHEAD"}});
}

Json cluster() {
  const Json fabric =
      map_of({{"kind", one_value<FabricKind>()},
              {"nodes_per_leaf", kCount, "32 by default"},
              {"oversubscription", kNumber, "A leaf's bandwidth towards its nodes over that towards the spine"},
              {"spine_latency", kTime, "Added when a message changes leaf"},
              {"routing", one_value<Routing>()}});
  return map_of({{"nodes", kCount},
                 {"gpus_per_node", kCount, "8 by default"},
                 {"gpu", defined("gpu"), "A preset, or a map with the figures to change"},
                 {"pools", list_of(map_of({{"nodes", kCount}, {"gpu", defined("gpu")}}, {"nodes"})),
                  "In place of nodes and gpu"},
                 {"nvlink_domain", kCount, "GPUs that reach each other over NVLink; one node by default"},
                 {"nic", nic()},
                 {"fabric", fabric},
                 {"power_headroom", kShare, "How far above TDP a rack can feed a GPU"},
                 {"cross_vendor", one_value<CrossVendor>(), "The transport between pools of two vendors"},
                 {"host", map_of({{"socket_bandwidth", kRate}, {"reduce_bandwidth", kRate}, {"latency", kTime}}),
                  "For host_staged"}});
}

Json step() {
  std::vector<std::string_view> ops{"compute"};
  for (const std::string_view op : names_of(Op{})) ops.push_back(op);
  return list_of(either(map_of({{"op", one_of(ops)},
                                {"time", kTime, "Of compute"},
                                {"size", kSize, "As in nccl-tests"},
                                {"group", one_value<Group>(), "world by default"},
                                {"dtype", one_value<DataType>()}},
                               {"op"}),
                        map_of({{"repeat", kCount}, {"step", defined("step")}}, {"repeat", "step"})));
}

Json workload() {
  const Json dimensions = map_of({{"layers", kCount},
                                  {"hidden", kCount},
                                  {"heads", kCount},
                                  {"kv_heads", kCount},
                                  {"ffn", kCount},
                                  {"vocabulary", kCount},
                                  {"experts", kCount},
                                  {"experts_per_token", kCount},
                                  {"gated", kTruth, "Three feed-forward matrices rather than two"}},
                                 {"layers", "hidden"});
  const Json checkpoint = map_of({{"every", kTime, "Training time between two"},
                                  {"takes", kTime, "The pause"},
                                  {"storage_bandwidth", kRate},
                                  {"size", kSize, "14 bytes a parameter by default"},
                                  {"asynchronous", kTruth, "The write follows the pause"}},
                                 {"every"});
  const Json noise =
      map_of({{"jitter", kShare, "Standard deviation of compute, for each rank and pass; 1% by default"},
              {"network", kShare, "Standard deviation of the time on the wire, for each NIC and second"},
              {"gpu_spread", kShare, "The same, fixed for each GPU"},
              {"sequence_imbalance", kShare, "The same, for each replica and micro-batch"},
              {"gc_pause", or_word("none", map_of({{"every", kTime}, {"takes", kTime}}, {"every", "takes"}))}});
  return map_of(
      {{"model", either(one_in(model_presets(), &Model::preset), dimensions),
        "A preset or dimensions; or give a step"},
       {"command", either(kText, list_of(kText)), "One rank of your own PyTorch job, for the torch backend"},
       {"step", defined("step"), "What every rank does, in place of a model"},
       {"parallelism", map_of({{"tp", kCount},
                               {"cp", kCount},
                               {"ep", kCount},
                               {"dp", kCount, "Fills the cluster by default"},
                               {"pp", kCount}})},
       {"sequence_length", kCount, "8192 by default"},
       {"global_batch", kCount, "Sequences in a step"},
       {"micro_batch", kCount},
       {"virtual_stages", kCount, "Chunks of the model on each pipeline stage"},
       {"zero", kCount, "0 to 3; 3 is FSDP"},
       {"recompute", one_value<Recompute>()},
       {"tp_overlap", kShare, "How much of a tensor-parallel all-reduce is hidden behind compute"},
       {"gradient_dtype", one_value<DataType>()},
       {"checkpoint", or_word("none", checkpoint)},
       {"noise", noise, "Healthy variation"},
       {"process_groups", one_value<ProcessGroups>()},
       {"train_steps", kCount, "On a real backend, a small model trains for so many steps"}});
}

Json fault() {
  return map_of({{"kind", one_in(fault_kinds(), &FaultKind::name)},
                 {"at", kTime},
                 {"for", kTime, "It ends after this long"},
                 {"rank", kRanks},
                 {"ranks", kRanks},
                 {"node", kCount},
                 {"switch", kCount, "A leaf switch, for a link fault"},
                 {"what", one_value<Mismatch>(), "Of a mismatch: what differs"},
                 {"link", one_value<Transport>()},
                 {"silent", kTruth, "The port's state and counters show nothing"},
                 {"factor", kNumber, "How many times slower"},
                 {"delay", kTime, "Of an input_delay"},
                 {"period", kTime, "Of a link_flap"},
                 {"down", kTime, "Of a link_flap: in each period"},
                 {"load", kShare, "Of congestion"}},
                {"kind", "at"});
}

Json detector() {
  const Json name = one_in(detector_kinds(), &DetectorKind::name);
  std::vector<Key> keys{{"name", name}, {"label", kText, "Its name in results"}};
  for (const auto& setting : kTimeSettings) keys.push_back({setting.first, kTime});
  for (const auto& setting : kNumberSettings) keys.push_back({setting.first, kNumber});
  const Json program =
      map_of({{"name", kText},
              {"command", either(kText, list_of(kText)), "Your own program"},
              {"encoding", one_value<Encoding>(), "packed, for one that is built with faultline::detectors"}},
             {"name", "command"});
  return either(name, either(map_of(keys, {"name"}), program));
}

Json recovery() {
  return map_of(
      {{"policy", one_in(kPolicies, &Policy::name)},
       {"detector", either(defined("detector"), kText), "The one that is acted on; the first by default"},
       {"detection_time", kTime, "In a study: in place of a detector"},
       {"restart_time", kTime},
       {"reconfigure_time", kTime},
       {"manual_time", kTime, "In a study: people find what the detector did not"},
       {"spares", or_word("unlimited", kCount), "Nodes, on top of the cluster's"},
       {"spares_first", kTruth},
       {"repair", kTime, "What was taken out comes back after this long"},
       {"rack_power", kShare, "The most that a domain may draw, over the sum of its GPUs' TDP"},
       {"power_exponent", kNumber}});
}

Json study() {
  std::vector<Key> shares;
  for (const FaultKind& kind : fault_kinds()) shares.push_back({kind.name, kShare, kind.meaning});
  const Json block = map_of({{"per_1000_days", kNumber}, {"nodes", kCount}, {"repair", kTime}}, {"per_1000_days"});
  const Json failures = map_of({{"per_1000_node_days", kNumber, "3.8 by default"},
                                {"mix", or_word("llama3", map_of(shares)), "The shares of the kinds"},
                                {"repair", kTime},
                                {"repair_times", one_value<RepairTimes>()},
                                {"slow_factor", kNumber},
                                {"trace", kText, "A JSON file, in place of the rate and the mix"},
                                {"trace_nodes", kCount, "How many nodes the trace watched"},
                                {"racks", block},
                                {"switches", block}});
  return map_of({{"horizon", kTime, "54d by default"},
                 {"trials", kCount, "200 by default"},
                 {"failures", failures},
                 {"recovery", defined("recovery")},
                 {"price_per_gpu_hour", kNumber},
                 {"rehearsal_ranks", kCount},
                 {"rehearsals", kCount},
                 {"sweep", typed("object"), "Any keys of the file, each with a list of values"}});
}

Json scenario() {
  const Json campaign = map_of({{"runs", kCount},
                                {"vary", typed("object"), "Named lists of variants"},
                                {"parts", Json::object(), "A place for anchors"}},
                               {"runs"});
  const Json communicator = map_of({{"algorithm", one_of(name_list("ring", "tree", "nvls", "auto"))},
                                    {"protocol", or_word("auto", one_value<Protocol>())},
                                    {"channels", or_word("auto", kCount)}});
  const Json telemetry = map_of({{"profile", one_value<ProbeProfile>(),
                                  "What the probe sees: everything, or what a real job gives with the NCCL plugin "
                                  "or with the PyTorch probe"},
                                 {"period", kTime, "Between two reports of a rank"},
                                 {"loss", kShare},
                                 {"delay", kTime},
                                 {"clock_skew", kTime}});
  const Json expectation = map_of({{"class", one_value<FaultClass>()},
                                   {"ranks", kRanks},
                                   {"component", one_value<Component>()},
                                   {"within", kTime, "Of the fault's first effect"}},
                                  {"class"});
  return map_of({{"version", single("const", Scenario::kVersion)},
                 {"name", kText},
                 {"seed", kCount},
                 {"duration", kTime, "Simulated time; wall time on a real backend"},
                 {"cluster", cluster()},
                 {"workload", workload()},
                 {"communicator", communicator},
                 {"telemetry", telemetry},
                 {"faults", list_of(fault())},
                 {"detectors", list_of(defined("detector")), "expect judges the first"},
                 {"expect", list_of(expectation), "All of these and nothing else"},
                 {"recovery", defined("recovery")},
                 {"study", study()},
                 {"campaign", campaign}},
                {"cluster"});
}

Json definitions() {
  const std::string number = R"(\+?[0-9._]+([eE][-+]?[0-9]+)? *)";
  const auto plain = [&](const char* type) {
    return either({{"type", type}, {"minimum", 0}}, text_like('^' + number + '$'));
  };
  const auto or_zero = [](const std::string& pattern) { return either(text_like(pattern), single("const", 0)); };
  Json all;
  all["count"] = plain("integer");
  all["number"] = plain("number");
  all["time"] = or_zero("^(" + number + "[a-zA-Zµμ]+ *)+$");
  all["size"] = text_like('^' + number + "([kKmMgGtT][iI]?)?[bB](ytes?)?$");
  all["rate"] = text_like('^' + number + "([kKmMgGtT][iI]?)?[bB](its?|ytes?)?( ?/ ?s|ps|it)$");
  all["percentage"] = or_zero('^' + number + "%$");
  all["truth"] = either(typed("boolean"), one_of(name_list("true", "false", "yes", "no", "on", "off")));
  all["text"] = either(typed("string"), typed("number"));
  all["ranks"] = either(kCount, list_of(kCount));
  all["gpu"] = gpu();
  all["step"] = step();
  all["detector"] = detector();
  all["recovery"] = recovery();
  all["scenario"] = scenario();
  return all;
}

}  // namespace
}  // namespace schema

std::string scenario_schema() {
  Json json{
      {"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "Faultline scenario"}, {"type", "object"}};
  // In a campaign any value may be a draw, so only its own key is checked.
  json["if"]["required"] = Json::array({"campaign"});
  json["then"]["properties"]["campaign"] = schema::defined("scenario/properties/campaign");
  json["else"] = schema::defined("scenario");
  json["definitions"] = schema::definitions();
  return dump(json);
}

}  // namespace faultline
