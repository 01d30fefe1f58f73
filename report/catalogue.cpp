#include "faultline/report/catalogue.hpp"

#include <fmt/core.h>

#include "faultline/report/printable.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

std::string to_text(const std::vector<Topic>& topics) {
  const bool has_titles = topics.size() > 1;
  std::string text;
  for (const Topic& topic : topics) {
    if (has_titles) text += fmt::format("{}{}\n", text.empty() ? "" : "\n", topic.name);
    for (const auto& [name, meaning] : topic.entries) {
      text += fmt::format("{}{}\n", has_titles ? "  " : "",
                          meaning.empty() ? printable(name) : fmt::format("{:<17}{}", name, meaning));
    }
  }
  return text;
}

std::string to_json(const std::vector<Topic>& topics) {
  Json json{{"version", kJsonVersion}};
  for (const Topic& topic : topics) {
    Json& entries = json[topic.name] = Json::array();
    for (const Topic::Entry& entry : topic.entries)
      entries.push_back({{"name", entry.name}, {"meaning", entry.meaning}});
  }
  return dump(json);
}

}  // namespace faultline
