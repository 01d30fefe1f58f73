#pragma once

#include <span>

#include "faultline/config/document.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"
#include "faultline/core/units.hpp"

namespace faultline {

/// A place in a document, which may hold nothing. Every reader throws InputError with file, line, key and the
/// mend; one that is given no default insists on a value.
class Field {
 public:
  explicit Field(const Node& document) : node_(&document), origin_(&document.origin) {}

  explicit operator bool() const { return node_ != nullptr && node_->kind != Node::Kind::kNull; }
  bool is_map() const { return node_ != nullptr && node_->kind == Node::Kind::kMap; }
  bool is_list() const { return node_ != nullptr && node_->kind == Node::Kind::kList; }

  /// Whether it is this word, in any spelling.
  bool is(std::string_view word) const {
    return *this && node_->kind == Node::Kind::kScalar && same_name(node_->text, word);
  }

  /// Insists that this is a map, or absent, and that it has no other keys.
  void allow_keys(std::span<const std::string_view> keys) const;
  Field operator[](std::string_view key) const;
  std::vector<Field> entries() const;

  const std::string& text() const;
  bool boolean() const;
  std::uint64_t unsigned_integer() const;
  int integer(int least, int most) const;
  double number(double least, double most) const;
  double percentage(double most) const;
  Duration time(Duration least = {}) const;
  Bytes size() const { return parsed(parse_bytes); }
  Bandwidth bandwidth() const { return parsed(parse_bandwidth); }

  /// Gives the parser's own InputError this place.
  template <class Parse>
  std::invoke_result_t<Parse, std::string_view> parsed(const Parse& parse) const {
    const std::string& value = text();
    try {
      return parse(value);
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  [[noreturn]] void fail(std::string_view message) const;

  /// What stands here, as it was written.
  Node node() const { return node_ != nullptr ? *node_ : Node{}; }

 private:
  Field(const Node* node, const std::string* origin, std::string path)
      : node_(node), origin_(origin), path_(std::move(path)) {}

  void insist_on_map() const;

  const Node* node_;
  const std::string* origin_;  ///< of the nearest place that exists
  std::string path_;
};

}  // namespace faultline
