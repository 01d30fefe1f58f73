#include "faultline/config/kind_settings.hpp"
#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

constexpr std::array kTimeHelp{"The wait before a hang is called",
                               "The stretch of time that is judged for slowness",
                               "Of bisection: one round of stress tests"};
constexpr std::array kNumberHelp{
    "Of a baseline: how much slower counts as slow", "The least factor that makes a straggler",
    "The factor over its own past that makes a link slow", "Standard errors that a straggler must also be behind"};
static_assert(kTimeHelp.size() == kTimeSettings.size() && kNumberHelp.size() == kNumberSettings.size());

ValueType<const DetectorKind*> detector_name() { return type::row_of(detector_kinds(), "detector"); }

DetectorChoice with_defaults(const DetectorKind* kind) { return {std::string(kind->name), kind, kind->defaults}; }

std::vector<std::string_view> setting_names_of(const DetectorKind& kind) {
  std::vector<std::string_view> names;
  for (const auto& [name, time] : kTimeSettings) {
    if (kind.defaults.*time > 0s) names.emplace_back(name);
  }
  for (const auto& [name, number] : kNumberSettings) {
    if (kind.defaults.*number > 0) names.emplace_back(name);
  }
  for (const Setting& setting : kind.own_settings) names.push_back(setting.name);
  return names;
}

/// The choice already has its kind.
void declare_built_in(Keys& keys, DetectorChoice& choice) {
  static const Cluster kAnyCluster;
  if (choice.kind == nullptr) choice = with_defaults(detector_kinds().data());
  const DetectorKind& kind = *choice.kind;
  keys.add("name", choice.kind, detector_name(), "A built-in detector").required();
  keys.add("label", choice.name, type::text(), "Its name in results, so that one detector can run twice")
      .by_default("its name")
      .written_if([&] { return choice.name != kind.name; });
  const auto limit_to_its_kind = [&kind](Key& key, std::string_view name) {
    key.only_if([&kind, name] { return std::ranges::count(setting_names_of(kind), name) > 0; },
                [&kind, name] { return refusal_of_setting(kind.name, name, setting_names_of(kind)); });
  };
  for (std::size_t i = 0; i < kTimeSettings.size(); ++i) {
    const auto [name, time] = kTimeSettings[i];
    limit_to_its_kind(
        keys.add(name, choice.settings.*time, type::time(1ms), kTimeHelp[i]).by_default("the detector's"), name);
  }
  for (std::size_t i = 0; i < kNumberSettings.size(); ++i) {
    const auto [name, number] = kNumberSettings[i];
    limit_to_its_kind(
        keys.add(name, choice.settings.*number, type::number(kind.least_number, 1000), kNumberHelp[i])
            .by_default("the detector's"),
        name);
  }
  for (const Setting* setting : settings_of_all(detector_kinds(), &DetectorKind::own_settings))
    limit_to_its_kind(add_setting(keys, *setting, choice.settings.own, kAnyCluster), setting->name);
}

void declare_program(Keys& keys, DetectorChoice& choice) {
  keys.add("name", choice.name, type::text(), "For your own detector: any other name")
      .required()
      .then([&](const Field& field) {
        if (std::ranges::any_of(detector_kinds(),
                                [&](const DetectorKind& kind) { return same_name(kind.name, choice.name); }))
          field.fail("a built-in detector has this name; choose another");
      });
  keys.add("command", choice.command, type::command(), "Its program, as a list of words or one line for sh")
      .required();
  keys.add("encoding", choice.encoding, type::choice<Encoding>(),
           "Of its input; packed is for a program that is built with faultline::detectors");
}

}  // namespace

ValueType<DetectorChoice> detector_type(const std::string& folder) {
  const auto built_in = type::map_of<DetectorChoice>(declare_built_in);
  const auto program = type::map_of<DetectorChoice>(declare_program);
  const auto read = [=](const Field& field) {
    if (field.is_map() && field["command"]) {
      DetectorChoice choice = program.read(field);
      choice.folder = folder;
      return choice;
    }
    DetectorChoice choice = with_defaults(detector_name().read(field.is_map() ? field["name"] : field));
    Keys keys;
    declare_built_in(keys, choice);
    if (field.is_map()) keys.read(field);
    return choice;
  };
  return {
      read,
      [=](const DetectorChoice& choice) { return (choice.kind != nullptr ? built_in : program).write(choice); },
      [=] {
        return type::any_of({detector_name().form(), built_in.form(), program.form()});
      }};
}

}  // namespace faultline
