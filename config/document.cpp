#include "faultline/config/document.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline {
namespace {

// Aliases let a few lines stand for billions of nodes, or for a cycle.
constexpr int kMostNodes = 200'000;
constexpr int kDeepest = 64;
constexpr std::size_t kMostKeys = 256;

// The YAML library reads all of a file before anything can be counted, which takes seconds for a dense one.
constexpr std::ptrdiff_t kMostSeparators = 100'000;

Node* find_child(Node& map, std::string_view key) {
  const auto found =
      std::ranges::find_if(map.children, [&](const Node& child) { return same_name(child.key, key); });
  return found == map.children.end() ? nullptr : &*found;
}

/// Old Macs end lines with a lone carriage return, and text copied from a web page has no-break spaces.
std::string with_plain_white_space(const std::string& text) {
  const bool is_utf16 = text.find('\0') != std::string::npos;
  if (is_utf16) return text;
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.compare(i, 2, "\xc2\xa0") == 0) {
      plain += ' ';
      ++i;
    } else {
      plain += text[i] == '\r' && text[i + 1] != '\n' ? '\n' : text[i];
    }
  }
  return plain;
}

std::string_view likely_mend(const std::string& text) {
  if (text.starts_with("```")) return "remove the Markdown fence";
  if (text.find("\n\t") != std::string::npos) return "indent with spaces, not tabs";
  return "look at the indentation, brackets and colons here and on the line before";
}

class Converter {
 public:
  Converter(std::string source, bool has_lines) : source_(std::move(source)), has_lines_(has_lines) {}

  Node parse(const std::string& text) {
    const auto separates = [](char c) { return std::string_view(",:[{\n").find(c) != std::string::npos; };
    if (std::ranges::count_if(text, separates) > kMostSeparators)
      fail({}, fmt::format("the file has more than the limit of {} lines, commas, colons and brackets",
                           kMostSeparators));
    try {
      std::vector<YAML::Node> documents = YAML::LoadAll(with_plain_white_space(text));
      std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
      if (documents.size() > 1)
        fail(documents[1].Mark(), "a second YAML document begins here; keep one in a file");
      return documents.empty() ? Node{.origin = origin({})} : convert(documents.front(), 0);
    } catch (const YAML::DeepRecursion& error) {
      fail(error.mark, fmt::format("the nesting is deeper than {} levels", kDeepest));
    } catch (const YAML::Exception& error) {
      fail(error.mark, fmt::format("this is not valid YAML ({}); {}", error.msg, likely_mend(text)));
    }
  }

 private:
  std::string origin(const YAML::Mark& mark) const {
    return has_lines_ ? fmt::format("{}:{}", source_, std::max(mark.line, 0) + 1) : source_;
  }

  [[noreturn]] void fail(const YAML::Mark& mark, std::string_view message) const {
    throw InputError(fmt::format("{}: {}", origin(mark), message));
  }

  Node convert(const YAML::Node& yaml, int depth) {
    if (depth > kDeepest) fail(yaml.Mark(), fmt::format("the nesting is deeper than {} levels", kDeepest));
    if (++nodes_ > kMostNodes)
      fail(yaml.Mark(), fmt::format("the file expands to more than {} values", kMostNodes));
    Node node{.origin = origin(yaml.Mark())};
    if (yaml.IsScalar()) {
      node.kind = Node::Kind::kScalar;
      node.text = yaml.Scalar();
      nodes_ += static_cast<int>(node.text.size() / 64);
    } else if (yaml.IsSequence()) {
      node.kind = Node::Kind::kList;
      for (const YAML::Node& entry : yaml) node.children.push_back(convert(entry, depth + 1));
    } else if (yaml.IsMap()) {
      node.kind = Node::Kind::kMap;
      convert_entries(yaml, node, depth);
    }
    return node;
  }

  void convert_entries(const YAML::Node& yaml, Node& map, int depth) {
    if (yaml.size() > kMostKeys) fail(yaml.Mark(), fmt::format("a map has more than {} keys", kMostKeys));
    std::vector<Node> merged;
    for (const auto& entry : yaml) {
      if (!entry.first.IsScalar()) fail(entry.first.Mark(), "a key must be a plain word");
      Node child = convert(entry.second, depth + 1);
      child.key = entry.first.Scalar();
      child.origin = origin(entry.first.Mark());
      if (child.key == "<<") {
        const bool is_list = child.kind == Node::Kind::kList;
        for (Node& base : is_list ? std::move(child.children) : std::vector{std::move(child)}) {
          if (base.kind != Node::Kind::kMap) fail(entry.first.Mark(), "'<<' merges maps only");
          std::ranges::move(base.children, std::back_inserter(merged));
        }
      } else if (const Node* earlier = find_child(map, child.key)) {
        fail(entry.first.Mark(),
             fmt::format("the key '{}' is given twice, first at {}; keep one", child.key, earlier->origin));
      } else {
        map.children.push_back(std::move(child));
      }
    }
    for (Node& inherited : merged) {
      if (find_child(map, inherited.key) == nullptr) map.children.push_back(std::move(inherited));
    }
  }

  std::string source_;
  bool has_lines_;
  int nodes_ = 0;
};

Node& descend(Node& parent, const std::string& step, const std::string& flag) {
  if (parent.kind == Node::Kind::kList) {
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(step.data(), step.data() + step.size(), index);
    if (error != std::errc{} || end != step.data() + step.size() || index >= parent.children.size()) {
      throw InputError(fmt::format("{}: '{}' is not an entry of '{}', a list of {} counted from 0", flag, step,
                                   parent.key, parent.children.size()));
    }
    return parent.children[index];
  }
  if (parent.kind == Node::Kind::kScalar) {
    throw InputError(
        fmt::format("{}: '{}' is a single value in the file and has no key '{}'; set all of it, as in "
                    "'{{key: value, ...}}'",
                    flag, parent.text, step));
  }
  parent.kind = Node::Kind::kMap;
  Node* child = find_child(parent, step);
  return child != nullptr ? *child : parent.children.emplace_back(Node{.origin = flag, .key = step});
}

}  // namespace

Node parse_document(const std::string& text, const std::string& source,
                    const std::vector<std::string>& overrides) {
  Node document = Converter(source, true).parse(text);
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  return document;
}

Node& node_at(Node& document, std::string path, const std::string& origin) {
  std::erase(path, ']');
  std::ranges::replace(path, '[', '.');
  if (std::ranges::count(path, '.') > kDeepest) throw InputError(origin + ": the key path is too long");
  Node* node = &document;
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find('.', start), path.size());
    if (end == start) throw InputError(origin + ": a part of the key is empty; write it as key.path");
    node = &descend(*node, path.substr(start, end - start), origin);
    start = end + 1;
  }
  return *node;
}

void apply_override(Node& document, const std::string& assignment) {
  const std::string flag = "--set " + assignment;
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) throw InputError(flag + ": there is no '='; write --set key.path=value");
  Node& node = node_at(document, assignment.substr(0, equals), flag);
  Node value = Converter(flag, false).parse(assignment.substr(equals + 1));
  value.key = node.key;
  node = std::move(value);
}

}  // namespace faultline
