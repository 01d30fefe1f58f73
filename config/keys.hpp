#pragma once

// A scenario key is declared once, by `Keys::add`: its name, the variable that holds it, its type with its limits,
// and its help. The variable's value before reading is the default. Reading, writing, the schema and the manual's
// tables all walk these declarations.

#include <deque>
#include <functional>
#include <memory>

#include "faultline/config/field.hpp"
#include "faultline/config/form.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

/// How a value is read and written. What is written as null is left out.
template <class T>
struct ValueType {
  std::function<T(const Field&)> read;
  std::function<Json(const T&)> write;
  std::function<Form()> form;
};

class Keys;

class Key {
 public:
  using Step = std::function<void(const Field&)>;

  Key(std::string_view name, std::string_view help, Step read, std::function<Json()> write,
      std::function<Form()> form)
      : name_(name), help_(help), read_(std::move(read)), write_(std::move(write)), form_(std::move(form)) {}

  /// Wherever it applies, in a map that is there.
  Key& required();
  /// For a default that depends on other keys. `fill_in` runs if this one is absent.
  Key& by_default(std::string words, std::function<void()> fill_in = nullptr);
  /// Otherwise it is not written, and is refused with the words that `why_not` gives.
  Key& only_if(std::function<bool()> applies, std::function<std::string()> why_not);
  Key& only_if(std::function<bool()> applies, const char* why_not);
  /// Runs after it has been read, or found absent.
  Key& then(Step check);
  /// Before the keys that were declared earlier, which depend on it.
  Key& read_first();
  Key& written_if(std::function<bool()> is_written);

 private:
  friend class Keys;

  std::string_view name_;
  std::string_view help_;
  Step read_;
  std::function<Json()> write_;
  std::function<Form()> form_;
  const Keys* map_ = nullptr;
  bool is_required_ = false;
  bool is_read_first_ = false;
  std::string fallback_words_;
  std::function<void()> fill_in_;
  std::function<bool()> applies_;
  std::function<std::string()> why_not_;
  std::function<bool()> is_written_;
  Step check_;
};

/// The keys of one map, bound to the variables of one object, which must outlive them. They are read and written
/// in the order of their declaration.
class Keys {
 public:
  template <class T>
  Key& add(std::string_view name, T& variable, const ValueType<T>& type, std::string_view help) {
    return keys_.emplace_back(
        name, help, [&variable, read = type.read](const Field& field) { variable = read(field); },
        [&variable, write = type.write] { return write(variable); }, type.form);
  }

  /// A map within this one, whose keys `declare` adds. Their defaults hold when it is absent, too.
  Key& add_map(std::string_view name, const std::function<void(Keys&)>& declare, std::string_view help = {});

  /// A variable for a key that has no field of its own. It lives as long as the keys do.
  template <class T>
  T& local(T value) {
    return *static_cast<T*>(locals_.emplace_back(std::make_shared<T>(std::move(value))).get());
  }

  // These get the map itself, before and after its keys are read.
  void first(Key::Step step) { first_ = std::move(step); }
  void finally(Key::Step step) { finally_ = std::move(step); }

  /// Throws InputError.
  void read(const Field& map) const;
  /// The same, but of the keys it reads only these.
  void read_only(const Field& map, std::span<const std::string_view> names) const;
  Json write() const;
  Form form() const;

 private:
  std::vector<std::string_view> names() const;
  static void read(const Key& key, const Field& map);

  std::deque<Key> keys_;
  std::vector<std::shared_ptr<void>> locals_;
  Key::Step first_;
  Key::Step finally_;
};

}  // namespace faultline
