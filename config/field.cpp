#include "faultline/config/field.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

namespace faultline {

void Field::insist_on_map() const {
  if (*this && !is_map())
    fail("expected keys with values here, as in {key: value}; a colon needs a space after it");
}

void Field::allow_keys(std::span<const std::string_view> keys) const {
  insist_on_map();
  if (!*this) return;
  for (const Node& child : node_->children) {
    if (std::ranges::any_of(keys, [&](std::string_view key) { return same_name(key, child.key); })) continue;
    const bool lacks_space = child.key.find(':') != std::string::npos;
    (*this)[child.key].fail(
        fmt::format("unknown key '{}'; {}", child.key,
                    lacks_space ? "a colon needs a space after it" : suggest(child.key, keys)));
  }
}

Field Field::operator[](std::string_view key) const {
  insist_on_map();
  std::string path = path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
  if (*this) {
    for (const Node& child : node_->children) {
      if (same_name(child.key, key)) return {&child, &child.origin, std::move(path)};
    }
  }
  return {nullptr, origin_, std::move(path)};
}

std::vector<Field> Field::entries() const {
  if (!*this) return {};
  if (!is_list()) fail("expected a list here; begin each entry with '- ', or write [a, b]");
  std::vector<Field> entries;
  entries.reserve(node_->children.size());
  for (const Node& child : node_->children) {
    entries.push_back({&child, &child.origin, fmt::format("{}[{}]", path_, entries.size())});
  }
  return entries;
}

const std::string& Field::text() const {
  if (!*this) fail("a value is needed here; add one");
  if (node_->kind != Node::Kind::kScalar) fail("expected a single value here, not a list or a map");
  return node_->text;
}

bool Field::boolean() const {
  const std::string value = lower_case(text());
  if (value == "true" || value == "yes" || value == "on") return true;
  if (value == "false" || value == "no" || value == "off") return false;
  fail(fmt::format("'{}' is neither true nor false", text()));
}

std::uint64_t Field::unsigned_integer() const {
  std::string digits = text();
  std::erase(digits, '_');
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) {
    fail(fmt::format("'{}' is not a whole number from 0 to 2^64 - 1", text()));
  }
  return value;
}

int Field::integer(int least, int most) const {
  const double value = parsed(parse_number);
  if (value != std::floor(value)) fail(fmt::format("'{}' is not a whole number", text()));
  return static_cast<int>(number(least, most));
}

double Field::number(double least, double most) const {
  const double value = parsed(parse_number);
  if (value < least || value > most) fail(fmt::format("{} is out of range; use {} to {}", text(), least, most));
  return value;
}

double Field::percentage(double most) const {
  const double value = parsed(parse_percentage);
  if (value > most) fail(fmt::format("{} is too much; use at most {}", text(), percentage_to_string(most)));
  return value;
}

Duration Field::time(Duration least) const {
  const Duration value = parsed(parse_duration);
  if (value < least) fail(fmt::format("{} is too short; use at least {}", text(), to_string(least)));
  return value;
}

void Field::fail(std::string_view message) const {
  throw InputError(fmt::format("{}: {}{}{}", *origin_, path_, path_.empty() ? "" : ": ", message));
}

}  // namespace faultline
