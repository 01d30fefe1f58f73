#pragma once

#include <nlohmann/json.hpp>

namespace faultline {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;
constexpr int kOneLine = -1;

/// Bytes of a user's text that are not UTF-8 become U+FFFD, where they would otherwise be an error.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace faultline
