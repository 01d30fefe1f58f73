#pragma once

// The types that a key can have.

#include "faultline/config/keys.hpp"
#include "faultline/core/setting.hpp"

namespace faultline::type {

ValueType<int> count(int least, int most);
ValueType<std::uint64_t> seed();
ValueType<double> number(double least, double most);
/// A number, or two as in 2:1.
ValueType<double> ratio(double least, double most);
ValueType<double> percentage(double most, double least = 0);
ValueType<Duration> time(Duration least = {}, Duration most = kNever);
ValueType<Bytes> size(Bytes least = {});
ValueType<Bandwidth> rate();
/// Also 400G, which of a network always means bits.
ValueType<Bandwidth> line_rate();
ValueType<bool> flag();
ValueType<std::string> text();
/// A list of words, or one line for sh.
ValueType<std::vector<std::string>> command();
/// Ranks and ranges such as 0-3, alone or in a list. The cluster must outlive it.
ValueType<Ranks> ranks(const Cluster& cluster);

/// The place of a name among `names`. Errors call it `what`.
ValueType<std::size_t> index_among(std::vector<std::string_view> names, std::string_view what);

Form choice_of(std::span<const std::string_view> names);
Form any_of(std::vector<Form> forms);

/// The same text as `base`, for a variable of another type.
template <class T, class Base, class From, class To>
ValueType<T> converted(const ValueType<Base>& base, From from_base, To to_base) {
  return {[=](const Field& field) { return from_base(base.read(field)); },
          [=](const T& value) { return base.write(to_base(value)); }, base.form};
}

template <class Enum>
ValueType<Enum> choice(std::string_view what = "value") {
  constexpr auto kNames = names_of(Enum{});
  return converted<Enum>(
      index_among({kNames.begin(), kNames.end()}, what),
      [](std::size_t index) { return static_cast<Enum>(index); },
      [](Enum value) { return static_cast<std::size_t>(value); });
}

/// A row of a table of kinds, by its name.
template <class Row>
ValueType<const Row*> row_of(std::span<const Row> table, std::string_view what) {
  std::vector<std::string_view> names(table.size());
  std::ranges::transform(table, names.begin(), &Row::name);
  return converted<const Row*>(
      index_among(names, what), [table](std::size_t index) { return &table[index]; },
      [table](const Row* row) { return static_cast<std::size_t>(row - table.data()); });
}

template <class T>
ValueType<std::optional<T>> maybe(const ValueType<T>& type) {
  return {type.read, [type](const std::optional<T>& value) { return value ? type.write(*value) : Json(); },
          type.form};
}

/// A word, such as `auto`, stands for no value.
template <class T>
ValueType<std::optional<T>> or_word(std::string_view word, const ValueType<T>& type) {
  return {[=](const Field& field) { return field.is(word) ? std::nullopt : std::optional(type.read(field)); },
          [=](const std::optional<T>& value) { return value ? type.write(*value) : Json(word); },
          [=] {
            return any_of({type.form(), choice_of({&word, 1})});
          }};
}

template <class T>
ValueType<std::vector<T>> list_of(const ValueType<T>& type) {
  return {[type](const Field& field) {
            std::vector<T> values;
            for (const Field& entry : field.entries()) values.push_back(type.read(entry));
            return values;
          },
          [type](const std::vector<T>& values) {
            Json list = Json::array();
            for (const T& value : values) list.push_back(type.write(value));
            return list;
          },
          [type] { return Form{.kind = Form::Kind::kList, .parts = {type.form()}}; }};
}

/// An object whose keys `declare(keys, object)` adds.
template <class T, class Declare>
ValueType<T> map_of(Declare declare) {
  const auto with_keys = [declare = std::move(declare)](T& value, const auto& use) {
    Keys keys;
    declare(keys, value);
    return use(keys);
  };
  return {[=](const Field& field) {
            T value{};
            if (!field) field.fail("a value is needed here; add one");
            with_keys(value, [&](const Keys& keys) { keys.read(field); });
            return value;
          },
          [=](T value) { return with_keys(value, [](const Keys& keys) { return keys.write(); }); },
          [=] {
            T value{};
            return with_keys(value, [](const Keys& keys) { return keys.form(); });
          }};
}

/// Its form is given once, under this name, among `scenario_forms`.
template <class T>
ValueType<T> referred_to(const char* name, ValueType<T> type) {
  type.form = [name] { return Form{Form::Kind::kReference, name}; };
  return type;
}

}  // namespace faultline::type

namespace faultline {

/// The key of a setting that a kind of fault, detector or policy has declared.
Key& add_setting(Keys& keys, const Setting& setting, SettingValues& values, const Cluster& cluster);

}  // namespace faultline
