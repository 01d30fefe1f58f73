#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace faultline {

/// YAML as plain data, with aliases and merge keys resolved, and with where each part came from.
struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string origin;  ///< "file:line", or the flag that set it
  std::string key;     ///< in the map that holds it
  std::string text;
  std::vector<Node> children;
};

/// Throws InputError with `source` and the line.
Node parse_document(const std::string& text, const std::string& source,
                    const std::vector<std::string>& overrides = {});

/// The place at "key.path", which is made if need be. Errors begin with `origin`.
Node& node_at(Node& document, std::string path, const std::string& origin);

/// Applies "key.path=value". The value is YAML, and a list's entries are addressed as `faults.0` or `faults[0]`.
void apply_override(Node& document, const std::string& assignment);

}  // namespace faultline
