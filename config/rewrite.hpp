#pragma once

#include <filesystem>

#include "faultline/config/document.hpp"

namespace faultline {

std::string to_yaml(const Node& document);

/// `document` as YAML, when it differs from `original` only under the top-level `key`. The rest of the original
/// text stays as it is, comments and all, unless its layout or its anchors do not allow that.
std::string rewrite_section(const std::string& original, const Node& document, std::string_view key);

/// The scenario that lay in `folder`, with the files that it names given by whole paths, so that it can lie
/// anywhere.
std::string with_whole_paths(std::string text, const std::filesystem::path& folder);

}  // namespace faultline
