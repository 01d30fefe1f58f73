#include "faultline/config/rewrite.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include <yaml-cpp/emitter.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline {
namespace {

void emit(YAML::Emitter& out, const Node& node) {
  if (node.kind == Node::Kind::kNull) {
    out << YAML::Null;
  } else if (node.kind == Node::Kind::kScalar) {
    out << node.text;
  } else {
    const bool is_map = node.kind == Node::Kind::kMap;
    if (node.children.empty()) out << YAML::Flow;
    out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
    for (const Node& child : node.children) {
      if (is_map) out << YAML::Key << child.key << YAML::Value;
      emit(out, child);
    }
    out << (is_map ? YAML::EndMap : YAML::EndSeq);
  }
}

bool says_the_same(const std::string& text, const Node& document) {
  try {
    return to_yaml(parse_document(text, "")) == to_yaml(document);
  } catch (const InputError&) {
    return false;
  }
}

/// The section's own comments move to just above it.
std::string spliced(const std::string& original, const Node& section) {
  const std::string replacement = to_yaml({.kind = Node::Kind::kMap, .children = {section}});
  std::string text;
  std::string trailing;  // blank lines and unindented comments, which belong to whatever follows
  bool is_inside = false;
  std::istringstream lines(original);
  for (std::string line; std::getline(lines, line);) {
    const bool is_trailing = line.empty() || line[0] == '#' || line[0] == '\r';
    if (is_inside && is_trailing) {
      trailing += line + '\n';
      continue;
    }
    if (is_inside && line[0] != ' ') {
      text += replacement + std::exchange(trailing, {});
      is_inside = false;
    }
    is_inside = is_inside || line.starts_with(section.key + ':');
    if (!is_inside) {
      text += line + '\n';
    } else if (const std::size_t comment = line.find(" #"); comment != std::string::npos) {
      text += line.substr(comment + 1) + '\n';
    }
  }
  return is_inside ? text + replacement + trailing : text;
}

}  // namespace

std::string to_yaml(const Node& document) {
  YAML::Emitter out;
  emit(out, document);
  return std::string(out.c_str()) + '\n';
}

std::string rewrite_section(const std::string& original, const Node& document, std::string_view key) {
  const auto section =
      std::ranges::find_if(document.children, [&](const Node& child) { return same_name(child.key, key); });
  ensure(section != document.children.end(), "the section exists");
  std::string text = spliced(original, *section);
  return says_the_same(text, document) ? text : to_yaml(document);
}

std::string with_whole_paths(std::string text, const std::filesystem::path& folder) {
  using KeyPath = std::vector<std::string_view>;
  for (const KeyPath& keys : {KeyPath{"workload", "model", "config"}, KeyPath{"workload", "trace"},
                              KeyPath{"study", "failures", "trace"}, KeyPath{"study", "recovery", "drill"},
                              KeyPath{"recovery", "drill"}}) {
    Node document = parse_document(text, "");
    Node* node = &document;
    for (std::size_t i = 0; i < keys.size() && node != nullptr; ++i) {
      const auto child =
          std::ranges::find_if(node->children, [&](const Node& each) { return same_name(each.key, keys[i]); });
      node = child == node->children.end() ? nullptr : &*child;
    }
    if (node == nullptr || node->kind != Node::Kind::kScalar) continue;
    // A failure log may also be named from the current folder.
    const std::filesystem::path beside = folder / node->text;
    node->text =
        std::filesystem::absolute(exists(beside) ? beside : std::filesystem::path(node->text)).lexically_normal();
    text = rewrite_section(text, document, keys.front());
  }
  return text;
}

}  // namespace faultline
