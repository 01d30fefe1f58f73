#include <fmt/core.h>

#include "faultline/experiment/scenario/sections.hpp"

namespace faultline {
namespace {

DetectorChoice read_program(const Field& field, const std::string& folder) {
  field.allow_keys(name_list("name", "command", "encoding"));
  DetectorChoice choice{.name = field["name"].text(), .folder = folder};
  if (const Field encoding = field["encoding"]) choice.encoding = encoding.choice<Encoding>();
  choice.command = read_command(field["command"]);
  const auto is_ours = [&](const DetectorKind& kind) { return same_name(kind.name, choice.name); };
  if (std::ranges::any_of(detector_kinds(), is_ours))
    field["name"].fail("a built-in detector has this name; choose another");
  return choice;
}

void read_settings(const Field& field, const DetectorKind& kind, DetectorSettings& settings) {
  std::vector<std::string_view> keys{"name", "label"};
  for (const auto& [key, time] : kTimeSettings) {
    if (settings.*time > 0s) keys.emplace_back(key);
  }
  for (const auto& [key, number] : kNumberSettings) {
    if (settings.*number > 0) keys.emplace_back(key);
  }
  field.allow_keys(keys);
  for (const auto& [key, time] : kTimeSettings) {
    if (field[key]) settings.*time = field[key].time(1ms);
  }
  for (const auto& [key, number] : kNumberSettings) {
    if (field[key]) settings.*number = field[key].number(kind.least_number, 1000);
  }
}

}  // namespace

std::vector<std::string> read_command(const Field& field) {
  if (!field.is_list()) return {"sh", "-c", field.text()};
  std::vector<std::string> words;
  for (const Field& word : field.entries()) words.push_back(word.text());
  if (words.empty()) field.fail("name a program, as in [python3, script.py]");
  return words;
}

DetectorChoice read_detector(const Field& field, const std::string& folder) {
  if (field.is_map() && field["command"]) return read_program(field, folder);
  const DetectorKind* kind = (field.is_map() ? field["name"] : field).parsed([](std::string_view text) {
    return &find_by_name(detector_kinds(), text, "detector");
  });
  DetectorChoice choice{std::string(kind->name), kind, kind->defaults};
  if (!field.is_map()) return choice;
  read_settings(field, *kind, choice.settings);
  if (const Field label = field["label"]) choice.name = label.text();
  return choice;
}

std::vector<DetectorChoice> read_detectors(const Field& field, const std::string& folder) {
  std::vector<DetectorChoice> choices;
  if (!field) {
    for (const DetectorKind& kind : default_detector_kinds())
      choices.push_back({std::string(kind.name), &kind, kind.defaults});
  }
  for (const Field& entry : field.entries()) {
    const DetectorChoice choice = read_detector(entry, folder);
    if (std::ranges::find(choices, choice.name, &DetectorChoice::name) != choices.end())
      entry.fail(fmt::format("{} is listed twice; keep one, or give one a label", choice.name));
    choices.push_back(choice);
  }
  return choices;
}

}  // namespace faultline
