#include "faultline/config/schema.hpp"

#include <fmt/ranges.h>

#include "faultline/config/form.hpp"
#include "faultline/core/names.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {
namespace schema {
namespace {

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

/// The list is for completion, and the pattern lets through what the loader does: any case, and any dashes.
Json one_of(const std::vector<std::string>& names) {
  std::vector<std::string> patterns;
  for (const std::string& name : names) {
    std::vector<std::string> letters;
    for (const char c : lower_case(name)) {
      if (std::isalnum(c) != 0) letters.push_back(fmt::format("[{}{:c}]", c, std::toupper(c)));
    }
    patterns.push_back(fmt::format("{}", fmt::join(letters, "[-_ ]*")));
  }
  return either(single("enum", names), text_like(fmt::format("^({})$", fmt::join(patterns, "|"))));
}

Json of(const Form& form);

Json of_map(const Form& map) {
  Json json{{"type", "object"}, {"additionalProperties", false}};
  for (const KeyForm& key : map.keys) {
    // The loader takes an empty value for an absent one.
    Json& property = json["properties"][key.name] = either(of(key.form), typed("null"));
    if (key.is_required) json["required"].push_back(key.name);
    if (key.help.empty()) continue;
    const bool has_default = key.fallback.size() > 1 && !key.fallback.starts_with("required");
    property["description"] = key.help + (has_default ? ". By default: " + key.fallback : "");
  }
  return json;
}

Json of(const Form& form) {
  using Kind = Form::Kind;
  if (form.kind == Kind::kScalar || form.kind == Kind::kReference) return defined(form.name);
  if (form.kind == Kind::kChoice) return one_of(form.choices);
  if (form.kind == Kind::kMap) return of_map(form);
  if (form.kind == Kind::kList) return list_of(of(form.parts.front()));
  Json json = form.kind == Kind::kAnyMap ? typed("object") : Json::object();
  for (const Form& part : form.parts) json["anyOf"].push_back(of(part));
  return json;
}

Json definitions() {
  const std::string number = R"(\+?([0-9.]|_[0-9]{3}(?![0-9]))+([eE][-+]?[0-9]+)? *)";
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
  all["truth"] = either(typed("boolean"), one_of({"true", "false", "yes", "no", "on", "off"}));
  all["text"] = either(typed("string"), typed("number"));
  all["ratio"] = either(defined("number"), text_like('^' + number + ": *" + number + '$'));
  all["line_rate"] = either(defined("rate"), text_like('^' + number + "([gGtT]|[gG][bB][eE])$"));
  const Json some_ranks = either(defined("count"), text_like("^[0-9][-0-9, ]*$"));
  all["ranks"] = either(some_ranks, list_of(some_ranks));
  for (const auto& [name, form] : scenario_forms()) all[name] = of(form);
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
