#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace faultline {

std::string lower_case(std::string_view text);

/// Ignores case, dashes, underscores and spaces: "AllReduce" and "all-reduce" are both "all_reduce".
bool same_name(std::string_view a, std::string_view b);

/// "did you mean 'x'?" when a choice is near, else the list of choices.
std::string suggest(std::string_view unknown, std::span<const std::string_view> choices);

/// The position of `name` among `choices`. Throws InputError, calling the thing `what`.
std::size_t index_of_name(std::string_view name, std::span<const std::string_view> choices, std::string_view what);

/// The row of a table whose `name` field matches. Throws InputError.
template <class Table>
const auto& find_by_name(const Table& table, std::string_view name, std::string_view what) {
  std::vector<std::string_view> names;
  names.reserve(table.size());
  for (const auto& row : table) names.push_back(row.name);
  return table[index_of_name(name, names, what)];
}

template <class... Names>
constexpr auto name_list(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

/// An enum that users read or write declares `constexpr auto names_of(Enum)`, in the order of its values.
template <class Enum>
std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <class Enum>
Enum parse_name(std::string_view name, std::string_view what) {
  return static_cast<Enum>(index_of_name(name, names_of(Enum{}), what));
}

}  // namespace faultline
