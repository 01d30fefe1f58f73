#include "faultline/config/write.hpp"

#include <yaml-cpp/emitter.h>

#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

Json json_of(Scenario scenario) {
  const std::string folder;
  Keys keys;
  declare_scenario(keys, scenario, folder);
  return keys.write();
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
