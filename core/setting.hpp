#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "faultline/core/cluster.hpp"

namespace faultline {

/// A scenario key that belongs to one kind of fault, detector or policy, and is declared in that kind's own file.
/// The reader, the writer, the schema and the manual follow from it.
struct Setting {
  /// A value is held as a number: a percentage as a fraction, a time in seconds, a choice as its place in the
  /// list.
  enum class Unit { kNumber, kPercentage, kTime, kFlag, kChoice };

  std::string_view name;
  Unit unit = Unit::kNumber;
  std::string_view help;
  std::optional<double> fallback;                   ///< absent if it must be given
  double (*fallback_in)(const Cluster&) = nullptr;  ///< in place of `fallback`
  double least = 0;
  double most = HUGE_VAL;
  std::string_view why_above_least;  ///< if not empty, `least` itself is refused too, with these words
  std::span<const std::string_view> choices;
};

/// The values of one fault's, detector's or policy's settings.
class SettingValues {
 public:
  constexpr SettingValues() = default;
  constexpr SettingValues(std::initializer_list<std::pair<std::string_view, double>> values) {
    for (const auto& [name, value] : values) set(name, value);
  }

  /// The name must outlive it.
  constexpr void set(std::string_view name, double value) {
    const auto is_its_place = [&](const Entry& entry) { return entry.name == name || entry.name.empty(); };
    entries_.at(std::ranges::find_if(entries_, is_its_place) - entries_.begin()) = {name, value};
  }

  constexpr double number(const Setting& setting) const {
    const auto* found = std::ranges::find(entries_, setting.name, &Entry::name);
    return found != entries_.end() ? found->value : setting.fallback.value_or(0);
  }
  constexpr Duration time(const Setting& setting) const { return from_seconds(number(setting)); }
  constexpr bool flag(const Setting& setting) const { return number(setting) != 0; }

  template <class Enum>
  constexpr Enum choice(const Setting& setting) const {
    return static_cast<Enum>(static_cast<int>(number(setting)));
  }

  bool operator==(const SettingValues&) const = default;

 private:
  struct Entry {
    std::string_view name;
    double value = 0;

    bool operator==(const Entry&) const = default;
  };

  std::array<Entry, 8> entries_{};
};

}  // namespace faultline
