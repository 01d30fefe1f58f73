#include "faultline/config/keys.hpp"

namespace faultline {

Key& Key::required() {
  is_required_ = true;
  return *this;
}

Key& Key::by_default(std::string words, std::function<void()> fill_in) {
  fallback_words_ = std::move(words);
  fill_in_ = std::move(fill_in);
  return *this;
}

Key& Key::only_if(std::function<bool()> applies, std::function<std::string()> why_not) {
  applies_ = std::move(applies);
  why_not_ = std::move(why_not);
  return *this;
}

Key& Key::only_if(std::function<bool()> applies, const char* why_not) {
  return only_if(std::move(applies), [why_not] { return std::string(why_not); });
}

Key& Key::then(Step check) {
  check_ = std::move(check);
  return *this;
}

Key& Key::read_first() {
  is_read_first_ = true;
  return *this;
}

Key& Key::written_if(std::function<bool()> is_written) {
  is_written_ = std::move(is_written);
  return *this;
}

Key& Keys::add_map(std::string_view name, const std::function<void(Keys&)>& declare, std::string_view help) {
  Keys& inner = local(Keys{});
  declare(inner);
  Key& key = keys_.emplace_back(
      name, help, [](const Field&) {}, [&inner] { return inner.write(); }, [&inner] { return inner.form(); });
  key.map_ = &inner;
  return key;
}

std::vector<std::string_view> Keys::names() const {
  std::vector<std::string_view> names(keys_.size());
  std::ranges::transform(keys_, names.begin(), &Key::name_);
  return names;
}

void Keys::read(const Key& key, const Field& map) {
  const Field field = map[key.name_];
  if (key.applies_ && !key.applies_()) {
    if (field) field.fail(key.why_not_());
    return;
  }
  if (key.map_ != nullptr) {
    key.map_->read(field);
  } else if (field || (key.is_required_ && map)) {
    key.read_(field);
  } else if (key.fill_in_) {
    key.fill_in_();
  }
  if (key.check_) key.check_(field);
}

void Keys::read(const Field& map) const {
  map.allow_keys(names());
  if (first_) first_(map);
  for (const bool is_first_pass : {true, false}) {
    for (const Key& key : keys_) {
      if (key.is_read_first_ == is_first_pass) read(key, map);
    }
  }
  if (finally_) finally_(map);
}

void Keys::read_only(const Field& map, std::span<const std::string_view> names) const {
  map.allow_keys(this->names());
  for (const std::string_view name : names) read(*std::ranges::find(keys_, name, &Key::name_), map);
}

Json Keys::write() const {
  Json json = Json::object();
  for (const Key& key : keys_) {
    if ((key.applies_ && !key.applies_()) || (key.is_written_ && !key.is_written_())) continue;
    if (Json value = key.write_(); !value.is_null()) json[std::string(key.name_)] = std::move(value);
  }
  return json;
}

Form Keys::form() const {
  Form form{Form::Kind::kMap};
  for (const Key& key : keys_) {
    KeyForm& described =
        form.keys.emplace_back(KeyForm{std::string(key.name_), std::string(key.help_), key.fallback_words_,
                                       key.is_required_ && !key.applies_, key.form_()});
    if (!described.fallback.empty()) continue;
    const Json value = key.is_required_ ? Json() : key.write_();
    if (value.is_string()) described.fallback = '`' + value.get<std::string>() + '`';
    if (value.is_number() || value.is_boolean()) described.fallback = '`' + value.dump() + '`';
    if (key.is_required_) described.fallback = "required";
  }
  return form;
}

}  // namespace faultline
