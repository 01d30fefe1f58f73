#pragma once

#include <optional>

#include <nlohmann/json.hpp>

#include "faultline/core/units.hpp"

namespace faultline {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;
constexpr int kOneLine = -1;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json seconds_or_null(const std::optional<Duration>& time) {
  return time ? Json(to_seconds(*time)) : Json();
}

/// Bytes of a user's text that are not UTF-8 become U+FFFD, where they would otherwise be an error.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Likewise.
inline std::string as_utf8(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  return is_ascii ? std::string(text) : Json::parse(dump(text)).get<std::string>();
}

}  // namespace faultline
