#pragma once

#include <fmt/ranges.h>

#include "faultline/config/value_types.hpp"

namespace faultline {

/// The settings of all kinds in a table, once each, in the order of their first use.
template <class Kind, class SettingsOf>
std::vector<const Setting*> settings_of_all(std::span<const Kind> kinds, const SettingsOf& settings_of) {
  std::vector<const Setting*> all;
  for (const Kind& kind : kinds) {
    for (const Setting& setting : std::invoke(settings_of, kind)) {
      if (std::ranges::find(all, setting.name, &Setting::name) == all.end()) all.push_back(&setting);
    }
  }
  return all;
}

inline bool has_setting(std::span<const Setting> settings, std::string_view name) {
  return std::ranges::find(settings, name, &Setting::name) != settings.end();
}

inline std::string refusal_of_setting(std::string_view kind, std::string_view name,
                                      const std::vector<std::string_view>& its_own) {
  if (its_own.empty()) return fmt::format("{} has no '{}', nor any other setting; remove it", kind, name);
  return fmt::format("{} has no '{}'; its settings are {}", kind, name, fmt::join(its_own, ", "));
}

}  // namespace faultline
